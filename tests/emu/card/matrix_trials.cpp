#include "tests/emu/card/matrix_trials.hpp"

#include <fmt/core.h>

namespace warpcheck::emu::card {
namespace {

std::string register_name(const Type& type, u32 number) {
  return fmt::format("%{}{}", type.bits == 64 ? 'l' : 'r', number);
}

std::string register_list(const Type& type, u32 first, u32 count) {
  std::string text = "{";
  for (u32 i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + register_name(type, first + i);
  return text + "}";
}

std::string name_of(const Type& type) {
  constexpr const char* kPrefixes[] = {"b", "u", "s", "f", "bf", "tf"};
  return fmt::format("{}{}", kPrefixes[static_cast<u8>(type.kind)], type.bits);
}

Draw draw_of(const Type& type, Draw::Kind for_floats) {
  return {type, type.is_float() || type.is_fp8() ? for_floats : Draw::Kind::random_bits};
}

/// The types of the product that a wmma form takes part in.
struct WmmaTypes {
  Type factor, sum;
};

WmmaTypes wmma_types(const Modes& modes, bool loads_factor) {
  using enum Type::Kind;
  const Type& first = modes.types[0];
  if (modes.type_count == 4) return {modes.types[1], first};
  if (first.bits == 64) return {first, first};
  if (loads_factor) return {first, {first.is_float() ? ieee : signed_integer, 32}};
  if (!first.is_float()) return {{signed_integer, 8}, first};
  return {modes.k == 8 ? Type{tf32, 32} : Type{ieee, 16}, first};
}

}  // namespace

void write_mma(Trial& trial) {
  const Form& form = *trial.form;
  const Modes modes = read_mnemonic(form.mnemonic).modes;
  const Type& sum = trial.result = modes.types[0];
  trial.draws.assign(4, draw_of(modes.types[1], Draw::Kind::summands));
  // Integer sums start at their edges, where they wrap or saturate.
  trial.draws.resize(6,
                     {sum, sum.is_float() ? Draw::Kind::summands : Draw::Kind::edges_and_random});
  if (modes.types[2].is_fp8()) {
    const u32 b_word = modes.k / 16;
    trial.draws[b_word].type = modes.types[2];
  }
  if (sum.bits == 64) trial.draws.resize(8, trial.draws.back());
  const u32 outputs = form.results().size(), factors = form.sources().size() - outputs;
  const u32 a_count = factors * modes.m / (modes.m + modes.n);
  const u32 bits = std::max<u32>(sum.bits, 32), first_output = 20;
  for (u32 i = 0; i < factors + outputs; ++i) {
    trial.body += fmt::format("ld.global.b{} {}, [%in+{}];\n", bits, register_name(sum, 1 + i),
                              i < factors ? i * bits / 8 % 64 : 32 + (i - factors) * bits / 8);
  }
  trial.body += fmt::format(
      "{} {}, {}, {}, {};\n", form.mnemonic, register_list(sum, first_output, outputs),
      register_list(sum, 1, a_count), register_list(sum, 1 + a_count, factors - a_count),
      register_list(sum, 1 + factors, outputs));
  for (u32 i = 0; i < outputs; ++i) {
    trial.body += fmt::format("st.global.b{} [%out+{}], {};\n", bits, i * bits / 8,
                              register_name(sum, first_output + i));
  }
}

// Fragments are opaque, so the first warp loads, multiplies and stores with the form among them.
void write_wmma(Trial& trial) {
  using fmt::format;
  const std::string& name = trial.form->mnemonic;
  const Modes modes = read_mnemonic(name).modes;
  const auto add = [&](std::string_view code) { trial.body.append(code).append("\n"); };
  const bool is_product = name.starts_with("wmma.mma.");
  const auto [factor, sum] =
      wmma_types(modes, name.starts_with("wmma.load.a") || name.starts_with("wmma.load.b"));
  const Draw::Kind kind = is_product ? Draw::Kind::summands : Draw::Kind::small_whole;
  trial.draws.assign(4, draw_of(factor, kind));
  trial.draws.resize(8, draw_of(sum, kind));
  trial.result = sum;
  const std::string type = name_of(factor), shape = format("m{}n{}k{}", modes.m, modes.n, modes.k);
  const std::string_view space = modes.space == Space::shared   ? ".shared"
                                 : modes.space == Space::global ? ".global"
                                                                : "";
  const auto is_by_column = [&](u32 i) { return modes.column_major[is_product ? i : 0]; };
  const auto layout = [&](u32 i) { return is_by_column(i) ? "col" : "row"; };
  const auto stride = [&](u32 i, u32 rows, u32 columns) {
    return is_by_column(i) ? rows : columns;
  };
  const auto fragment = [&](const Type& of, u32 index, u32 elements) {
    if (of.bits == 64) return register_list(of, 2 + index, elements / kLanes);
    return register_list(of, 1 + 8 * index,
                         index < 2 && type == "f16" ? 8 : elements * of.bits / 1024);
  };
  const std::string a = fragment(factor, 0, modes.m * modes.k),
                    b = fragment(factor, 1, modes.n * modes.k),
                    c = fragment(sum, 2, modes.m * modes.n);
  // The matrices are packed at 0, 1024 and 2048 bytes into the place where the product goes.
  add("mov.u32 %r0, %ctaid.x; setp.ne.u32 %p0, %r0, 0; setp.ge.or.u32 %p0, %t, 32, %p0; @%p0 ret;");
  add(modes.space == Space::shared ? "mov.u64 %at, tile;" : "ld.param.u64 %at, [out];");
  add("mad.wide.u32 %l1, %t, 32, %at;");
  for (u32 i = 0; i < 6; ++i) {
    add(format("ld.global.v2.b64 {{%x, %y}}, [%in+{}]; st{}.v2.b64 [%l1+{}], {{%x, %y}};",
               i / 2 * 2048 + i % 2 * 16 + (i >= 4 ? 32 : 0), space, i / 2 * 1024 + i % 2 * 16));
  }
  add("bar.warp.sync -1;");
  add(format("wmma.load.a.sync.aligned.{}{}.{}.{} {}, [%at], {};", layout(0), space, shape, type, a,
             stride(0, modes.m, modes.k)));
  add(format("wmma.load.b.sync.aligned.{}{}.{}.{} {}, [%at+1024], {};", layout(1), space, shape,
             type, b, stride(1, modes.k, modes.n)));
  const std::string of_sum =
      format(".sync.aligned.{}{}.{}.{}", layout(0), space, shape, name_of(sum));
  const u32 sum_stride = stride(0, modes.m, modes.n);
  add(format("wmma.load.c{} {}, [%at+2048], {};", of_sum, c, sum_stride));
  const std::string product =
      format("wmma.mma.sync.aligned.{0}.{0}.{1}.{2}{3}.{2}", layout(0), shape, name_of(sum),
             type == "f16" ? "" : format(".{0}.{0}", type));
  add(format("{} {}, {}, {}, {};", is_product ? name : product, c, a, b, c));
  add(format("bar.warp.sync -1; wmma.store.d{} [%at], {}, {}; bar.warp.sync -1;", of_sum, c,
             sum_stride));
  for (const u32 half : {0, 16}) {
    add(format("ld{0}.v2.b64 {{%x, %y}}, [%l1+{1}]; st.global.v2.b64 [%out+{1}], {{%x, %y}};",
               space, half));
  }
}

}  // namespace warpcheck::emu::card
