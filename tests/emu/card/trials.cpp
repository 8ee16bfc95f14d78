#include "tests/emu/card/trials.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "emulator/machine.hpp"
#include "tests/emu/card/hopper_trials.hpp"
#include "tests/emu/card/matrix_trials.hpp"

namespace warpcheck::emu::card {
namespace {

using fmt::format;

constexpr Type kU16{Type::Kind::bits, 16}, kU32{Type::Kind::bits, 32}, kU64{Type::Kind::bits, 64};
constexpr Type kF16{Type::Kind::ieee, 16}, kF32{Type::Kind::ieee, 32}, kF64{Type::Kind::ieee, 64};

constexpr Type kPredicate{Type::Kind::predicate, 1};

constexpr std::string_view kModuleHead = R"(.version 8.7
.target sm_90a
.address_size 64
.const .align 64 .b8 constants[16] = {129, 2, 243, 132, 5, 230, 7, 200, 9, 10, 171, 12, 13, 14, 15, 144};
.func (.param .align 16 .b8 back[16]) echo(.param .align 16 .b8 given[16]) {
.reg .b64 %a, %b;
ld.param.b64 %a, [given]; ld.param.b64 %b, [given+8];
st.param.b64 [back], %a; st.param.b64 [back+8], %b;
ret;
}
)";

constexpr std::string_view kParameters =
    "(.param .u64 in, .param .u64 out, .param .align 64 .b8 blob[64])";

/// %in, %out and %mine point to the thread's records and to its 16 bytes of shared memory.
constexpr std::string_view kKernelHead =
    R"( {
.reg .pred %p<9>; .reg .b8 %c<9>; .reg .b16 %h<40>; .reg .b32 %r<40>, %t, %lane; .reg .b64 %l<40>, %in, %out, %all, %mine, %at, %x, %y;
.shared .align 128 .b8 tile[4096]; .local .align 16 .b8 own[16];
mov.u32 %t, %tid.x; mov.u32 %lane, %laneid; mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 256, %t;
ld.param.u64 %all, [in]; mad.wide.u32 %in, %r0, 64, %all;
ld.param.u64 %out, [out]; mad.wide.u32 %out, %r0, 32, %out;
mov.u64 %mine, tile; mad.wide.u32 %mine, %t, 16, %mine;
)";

constexpr std::string_view kFillShared =
    "ld.global.v2.b64 {%x, %y}, [%in]; st.shared.v2.b64 [%mine], {%x, %y};\n";
constexpr std::string_view kDumpShared =
    "ld.shared.v2.b64 {%x, %y}, [%mine]; st.global.v2.b64 [%out+16], {%x, %y};\n";

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ") {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : std::string(separator)) + part;
  return text;
}

std::string grouped(const std::vector<std::string>& parts) {
  return parts.size() == 1 ? parts[0] : "{" + joined(parts) + "}";
}

class TrialWriter {
 public:
  explicit TrialWriter(const Form& form)
      : form_(form),
        name_(form.mnemonic),
        opcode_(name_.substr(0, name_.find('.'))),
        modes_(read_mnemonic(name_).modes),
        trial_{format("{}:{}", name_, form.semantics->signature), &form} {}

  Trial write() {
    if (write_hopper_trial(trial_)) return std::move(trial_);
    if (mentions("mbarrier")) {
      opcode_ == "cp" ? write_arrival_after_copy() : write_mbarrier();
    } else if (opcode_ == "cvta" || opcode_ == "isspacep") {
      write_address_trial();
    } else if (form_.semantics->lane != nullptr || form_.semantics->signature.ends_with('w')) {
      write_register_trial();
    } else if (opcode_ == "ld" || opcode_ == "ldu") {
      write_load();
    } else if (opcode_ == "st") {
      write_store();
    } else if (opcode_ == "atom" || opcode_ == "red") {
      modes_.vector == 1 ? write_atomic() : write_vector_atomic();
    } else if (opcode_ == "mma") {
      write_mma(trial_);
    } else if (opcode_ == "wmma") {
      write_wmma(trial_);
    } else {
      trial_.draws.assign(2, {kU64});
      write_special();
    }
    trial_.body += stores_;
    return std::move(trial_);
  }

 private:
  bool mentions(std::string_view part) const { return name_.find(part) != std::string::npos; }
  void add(std::string_view code) { trial_.body.append(code).append("\n"); }

  /// Most instructions take a byte in a wider register.
  u32 width_of(const Type& type) const {
    const bool is_exact = opcode_ == "mov" || mentions("bf16");
    return type.bits == 1 ? 1 : std::max(is_exact ? 8U : 16U, 8 * type.bytes());
  }

  std::string new_register(u32 width) {
    return format("%{}{}",
                  width == 1    ? 'p'
                  : width == 8  ? 'c'
                  : width == 16 ? 'h'
                  : width == 32 ? 'r'
                                : 'l',
                  ++registers_);
  }

  std::string source(const Draw& draw) {
    const u32 width = width_of(draw.type), offset = 8 * trial_.draws.size();
    std::string name = new_register(width);
    trial_.draws.push_back(draw);
    add(width == 1 ? format("ld.global.b32 %r0, [%in+{}]; setp.ne.u32 {}, %r0, 0;", offset, name)
                   : format("ld.global.b{} {}, [%in+{}];", width, name, offset));
    return name;
  }

  std::string result(const Type& type) {
    const u32 width = width_of(type), offset = 8 * results_;
    std::string name = new_register(width);
    if (results_++ == 0) trial_.result = type;
    stores_ += width == 1
                   ? format("selp.u32 %r0, 1, 0, {}; st.global.b32 [%out+{}], %r0;\n", name, offset)
                   : format("st.global.b{} [%out+{}], {};\n", width, offset, name);
    return name;
  }

  /// A row's signature gives the types of its function, which may be wider than those of a form.
  Type type_of(char letter, bool is_result, std::size_t index) const {
    const Type& first = modes_.types[0];
    if (letter == 'p') return kPredicate;
    if (opcode_ == "elect") return kU32;
    if (opcode_ == "cvt" || opcode_.starts_with("set"))
      return is_result ? first : modes_.last_type();
    if (opcode_ == "slct") return !is_result && index == 2 ? modes_.last_type() : first;
    const bool is_count = opcode_.starts_with("sh") && !is_result && index == 1;
    const bool repacks = opcode_ == "mov" && form_.semantics->signature.size() > 3;
    const std::size_t parts = (is_result ? form_.results() : form_.sources()).size();
    if (repacks && first.bits == 8 * parts) return {Type::Kind::bits, 8};
    if (letter == 'x' || (letter == 'r' && first.bits == 16 && !is_count && !mentions("wide")))
      return first;
    if (letter == 'f' || letter == 'd') return letter == 'f' ? kF32 : kF64;
    const Type plain = letter == 'h' ? kU16 : letter == 'r' ? kU32 : kU64;
    return !repacks && first.bits == plain.bits ? first : plain;
  }

  std::string member_mask() {
    if (opcode_ == "shfl") return "-1";
    add("setp.lt.u32 %p0, %lane, 16; selp.b32 %r39, 0xffff, 0xffff0000, %p0;");
    return "%r39";
  }

  void write_register_trial() {
    std::vector<std::string> results, sources;
    std::string before, after;
    for (const char letter : form_.sources()) {
      const std::size_t index = sources.size();
      const Draw::Kind kind = opcode_ == "vote" || opcode_ == "match" ? Draw::Kind::clustered
                              : opcode_ == "fns" && index == 1        ? Draw::Kind::below_32
                                                               : Draw::Kind::edges_and_random;
      if (letter == 'c') {
        before = format("selp.u32 %r0, 1, 0, {}; add.cc.u32 %r0, %r0, -1;", source({kPredicate}));
      } else if (letter == 'w') {
        sources.push_back(member_mask());
      } else {
        sources.push_back(opcode_ == "lop3" && index == 3
                              ? "0xb4"
                              : source({type_of(letter, false, index), kind}));
      }
    }
    for (const char letter : form_.results()) {
      if (letter == 'c') {
        after = format("addc.u32 {}, 0, 0;", result(kU32));
      } else {
        results.push_back(result(type_of(letter, true, results.size())));
      }
    }
    std::vector<std::string> operands{opcode_ == "mov" ? grouped(results) : joined(results, "|"),
                                      opcode_ == "mov" ? grouped(sources) : joined(sources)};
    if (results.empty()) operands.erase(operands.begin());
    add(format("{}\n{} {};\n{}", before, name_, joined(operands), after));
  }

  /// Sets %at to 16 known bytes in the form's state space.
  void point_to_data(Space space) {
    trial_.draws.assign(2, {kU64});
    if (space == Space::shared) {
      add(std::string(kFillShared) + "mov.u64 %at, %mine;");
    } else if (space == Space::local) {
      add("ld.global.v2.b64 {%x, %y}, [%in]; st.local.v2.b64 [own], {%x, %y}; mov.u64 %at, own;");
    } else {
      add(format("mov.u64 %at, {};", space == Space::constant    ? "constants"
                                     : space == Space::parameter ? "blob"
                                     : opcode_ == "ldu"          ? "%all"
                                                                 : "%in"));
    }
  }

  void write_address_trial() {
    constexpr const char* kSpaces[] = {"", "global", "shared", "local", "const", "param"};
    const std::string_view space = kSpaces[static_cast<u8>(modes_.space)];
    point_to_data(modes_.space);
    add(format("cvta.{}.u64 %at, %at;", space));
    if (opcode_ == "isspacep") {
      add(format("{0} {1}, %at; {0} {2}, %in;", name_, result(kPredicate), "%p8"));
      add("selp.u32 %r0, 1, 0, %p8; st.global.b32 [%out+8], %r0;");
    } else if (mentions(".to.")) {
      add(format("{} %at, %at; ld.{}.b64 {}, [%at];", name_, space, result(kU64)));
    } else {
      add(format("ld.b64 {}, [%at];", result(kU64)));
    }
  }

  void write_load() {
    point_to_data(modes_.space);
    std::vector<std::string> results(modes_.vector);
    for (std::string& name : results) name = result(modes_.types[0].bits == 64 ? kU64 : kU32);
    add(format("{} {}, [{}];", name_, grouped(results),
               modes_.space == Space::parameter ? "blob" : "%at"));
  }

  void write_store() {
    std::vector<std::string> sources(modes_.vector);
    for (std::string& name : sources) name = source({modes_.types[0]});
    const auto store_at = [&](std::string_view place) {
      return format("{} [{}], {};", name_, place, grouped(sources));
    };
    constexpr std::string_view kDump = "st.global.v2.b64 [%out], {%x, %y};";
    add("mov.b64 %x, 0;");
    if (modes_.space == Space::shared) {
      add("st.shared.v2.b64 [%mine], {%x, %x};" + store_at("%mine") + std::string(kDumpShared));
    } else if (modes_.space == Space::local) {
      add("st.local.v2.b64 [own], {%x, %x};" + store_at("own") +
          "ld.local.v2.b64 {%x, %y}, [own];" + std::string(kDump));
    } else if (modes_.space == Space::parameter) {
      const u32 bytes = modes_.vector * modes_.types[0].bytes();
      add("{ .param .align 16 .b8 given[16]; .param .align 16 .b8 back[16];" + store_at("given"));
      add(format("call.uni (back), echo, (given); ld.param.u{} %x, [back]; mov.b64 %y, 0;",
                 std::min(8 * bytes, 64U)));
      add(std::string(bytes == 16 ? "ld.param.b64 %y, [back+8]; }" : "}") + std::string(kDump));
    } else {
      add(store_at("%out"));
    }
  }

  void write_atomic() {
    const Type& type = modes_.types[0];
    const std::string start = source({type});
    std::vector<std::string> operands{modes_.space == Space::shared ? "[%mine]" : "[%out+16]",
                                      source({type})};
    if (modes_.compares) operands.push_back(source({type}));
    const std::string_view space = modes_.space == Space::shared ? "shared" : "global";
    add(format("st.{}.b{} {}, {};", space, width_of(type), operands[0], start));
    const std::string readback =
        format("ld.{}.b{} {}, {};", space, width_of(type), result(type), operands[0]);
    if (opcode_ == "atom") operands.insert(operands.begin(), result(type));
    add(format("{} {};\n{}", name_, joined(operands), readback));
    add("mov.b64 %x, 0; st.global.b64 [%out+16], %x;");
  }

  void write_vector_atomic() {
    const Type& type = modes_.types[0];
    trial_.draws.assign(4, {{type.kind, type.bits}, Draw::Kind::packed});
    std::vector<std::string> sources(modes_.vector), results(modes_.vector);
    for (u32 i = 0; i < modes_.vector; ++i) {
      sources[i] = new_register(width_of(type));
      results[i] = new_register(width_of(type));
      add(format("ld.global.b{} {}, [%in+{}];", width_of(type), sources[i], 16 + i * type.bytes()));
      if (opcode_ == "atom")
        stores_ +=
            format("st.global.b{} [%out+{}], {};\n", width_of(type), i * type.bytes(), results[i]);
    }
    add("ld.global.v2.b64 {%x, %y}, [%in]; st.global.v2.b64 [%out+16], {%x, %y};");
    add(format("{} {}[%out+16], {};", name_, opcode_ == "atom" ? grouped(results) + ", " : "",
               grouped(sources)));
  }

  /// Each thread has an object of its own. Its state is opaque, so the trial records which of a run
  /// of arrivals end a phase.
  void write_mbarrier() {
    const std::string_view place = modes_.space == Space::shared ? "[%mine]" : "[%at]";
    const auto step = [&](std::string_view operation, std::string_view result,
                          std::string_view source) {
      const std::string shared = format("mbarrier.{}.shared.b64", operation);
      const bool is_tried = name_ == shared || name_ == format("mbarrier.{}.b64", operation);
      add(format("{} {}{}{};", is_tried ? name_ : shared, result, is_tried ? place : "[%mine]",
                 source));
    };
    const std::string ends = result(kU32), parities = result(kU32);
    add(format("cvta.shared.u64 %at, %mine; mov.u32 {}, 0; mov.u32 {}, 0;", ends, parities));
    add("rem.u32 %r30, %t, 3; add.u32 %r30, %r30, 6; and.b32 %r31, %t, 1; add.u32 %r31, %r31, 1;");
    step("init", "", ", 1");
    step("inval", "", "");
    step("init", "", ", %r30");
    step(mentions("drop") ? "arrive_drop.noComplete" : "arrive.noComplete", "%l8, ", ", %r31");
    add(format("mbarrier.pending_count.b64 {}, %l8;", result(kU32)));
    if (mentions("drop")) step("arrive_drop", "%l8, ", "");
    for (int i = 0; i < 16; ++i) {
      step("arrive", "%l8, ", "");
      step("test_wait", "%p8, ", ", %l8");
      step("test_wait.parity", "%p7, ", ", 0");
      add(format("@%p8 or.b32 {0}, {0}, {2}; @%p7 or.b32 {1}, {1}, {2};", ends, parities, 1 << i));
    }
  }

  void write_arrival_after_copy() {
    trial_.draws.assign(2, {kU64});
    add("cvta.shared.u64 %at, %mine; mbarrier.init.shared.b64 [%mine], 1;");
    add("cp.async.ca.shared.global [%mine+8], [%in], 8;");
    add(format("{} [{}];", name_, modes_.space == Space::shared ? "%mine" : "%at"));
    if (!mentions("noinc")) add("mbarrier.arrive.shared.b64 %l8, [%mine];");
    add("wait: mbarrier.test_wait.parity.shared.b64 %p8, [%mine], 0; @!%p8 bra wait;");
    add(format("ld.shared.b64 {}, [%mine+8];", result(kU64)));
  }

  void write_barrier() {
    const bool counted = form_.sources().size() - form_.results().size() == 2;
    const std::string which = counted ? "3, 256" : "3";
    add(kFillShared);
    if (mentions("arrive")) {
      add(format("setp.ge.u32 %p0, %t, 128; @%p0 {} {}; @%p0 ret; bar.sync {};", name_, which,
                 which));
    } else if (mentions("sync")) {
      add(format("{} {};", name_, which));
    } else {
      add("mov.u32 %r0, %ctaid.x; mul.lo.u32 %r0, %r0, 100; setp.lt.u32 %p0, %t, %r0;");
      add(format("{} {}, {}, %p0;", name_, result(mentions("popc") ? kU32 : kPredicate), which));
    }
    add("xor.b32 %r0, %t, 128; mov.u64 %mine, tile; mad.wide.u32 %mine, %r0, 16, %mine;");
    add(kDumpShared);
  }

  void write_async_copy() {
    const std::string_view sizes = form_.sources().size() == 4 ? "16, %r0" : "8";
    add("mov.b64 %x, -1; st.shared.v2.b64 [%mine], {%x, %x}; rem.u32 %r0, %t, 17;");
    add(format("cp.async.ca.shared.global [%mine], [%in], {};", sizes));
    add(mentions("wait_all") ? "cp.async.wait_all;"
                             : "cp.async.commit_group; cp.async.wait_group 0;");
    add(kDumpShared);
  }

  void write_special() {
    const std::string mark = "st.global.b32 [%out], %t;";
    add(format("and.b32 %r38, %t, {}; setp.ne.u32 %p0, %r38, 0;", mentions(".uni") ? 32 : 1));
    if (form_.semantics->kind == Kind::barrier) return write_barrier();
    if (opcode_ == "cp") return write_async_copy();
    if (opcode_.ends_with("matrix")) {
      add(std::string(kFillShared) +
          "bar.sync 0; xor.b32 %r0, %t, 5; mov.u64 %at, tile; mad.wide.u32 %at, %r0, 16, %at;");
      if (modes_.space != Space::shared) add("cvta.shared.u64 %at, %at;");
    }
    if (opcode_ == "stmatrix") {
      std::vector<std::string> sources(modes_.vector);
      for (std::string& name : sources) name = source({kU32});
      add(format("{} [%at], {{{}}}; bar.sync 0; {}", name_, joined(sources), kDumpShared));
    } else if (opcode_ == "createpolicy") {
      add(format("{} %l8{};", name_, form_.sources().empty() ? "" : ", 0.5"));
      add(format("ld.global.L2::cache_hint.b64 {}, [%in], %l8;", result(kU64)));
    } else if (opcode_ == "ldmatrix") {
      std::vector<std::string> results(modes_.vector);
      for (std::string& name : results) name = result(kU32);
      add(format("{} {{{}}}, [%at];", name_, joined(results)));
    } else if (opcode_ == "activemask") {
      add(format("@%p0 ret; {} {};", name_, result(kU32)));
    } else if (opcode_ == "bra") {
      add(format("@%p0 {} skip; {} skip:", name_, mark));
    } else if (opcode_ == "brx") {
      add(format(
          "selp.u32 %r0, 1, 0, %p0; list: .branchtargets stay, skip; {} %r0, list; stay: {} skip:",
          name_, mark));
    } else if (opcode_ == "call") {
      add("ld.global.v2.b64 {%x, %y}, [%in]; { .param .align 16 .b8 given[16]; .param .align 16 "
          ".b8 back[16];");
      add("st.param.b64 [given], %x; st.param.b64 [given+8], %y;");
      add(format("{} (back), echo, (given); ld.param.b64 {}, [back+8]; }}", name_, result(kU64)));
    } else {
      const std::string_view operand = opcode_ == "nanosleep"  ? "100"
                                       : opcode_ == "prefetch" ? "[%in]"
                                                               : "";
      add(format("@%p0 {} {}; {}", name_, operand, mark));
    }
  }

  const Form& form_;
  std::string name_, opcode_;
  Modes modes_;
  Trial trial_;
  std::string stores_;
  u32 registers_ = 0, results_ = 0;
};

}  // namespace

bool has_trial(const Form& form) {
  return form.mnemonic != "trap" && form.mnemonic != "brkpt" && form.mnemonic != "%clock";
}

std::vector<Trial> all_trials() {
  std::vector<Trial> trials;
  for (const Form& form : all_forms()) {
    if (has_trial(form)) trials.push_back(TrialWriter(form).write());
  }
  for (Trial& trial : tiling_trials()) trials.push_back(std::move(trial));
  return trials;
}

std::string module_of(std::span<const Trial> trials) {
  std::string text(kModuleHead);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    text += format(".visible .entry trial{}{} {}{}{}ret;\n}}\n", i, kParameters,
                   trials[i].directives, kKernelHead, trials[i].body);
  }
  return text;
}

void run_on_emulator(std::span<const Trial> trials,
                     const std::function<void(const Trial&, std::span<const u64>)>& use) {
  Machine machine(kTargets.back());
  const Machine::ModuleId module = machine.load(module_of(trials));
  std::vector<u64> outputs(kThreads * kOutputWords);
  const struct {
    Address in, out;
    Blob blob;
  } parameters{machine.allocate({"in", 8 * kThreads * kInputWords}),
               machine.allocate({"out", 8 * outputs.size()}),
               {}};
  for (std::size_t i = 0; i < trials.size(); ++i) {
    machine.write(parameters.in, std::as_bytes(std::span(inputs_of(trials[i]))));
    machine.fill(parameters.out, std::byte{0}, 8 * outputs.size());
    const auto finding = machine.launch(machine.kernel(module, format("trial{}", i)),
                                        {{kThreads / kBlockThreads}, {kBlockThreads}},
                                        std::as_bytes(std::span(&parameters, 1)), {});
    if (finding) throw std::runtime_error(trials[i].name + ": " + finding->summary);
    machine.read(std::as_writable_bytes(std::span(outputs)), parameters.out);
    use(trials[i], outputs);
  }
}

}  // namespace warpcheck::emu::card
