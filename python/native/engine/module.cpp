// warpcheck._engine. python/warpcheck/_engine.pyi describes it.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <future>

#include "generate/sizes.hpp"
#include "python/native/engine/reference.hpp"
#include "python/native/engine/session.hpp"
#include "report/failure_text.hpp"
#include "report/folder.hpp"
#include "report/json.hpp"
#include "report/summary.hpp"
#include "report/write.hpp"
#include "support/floating_point.hpp"
#include "support/text.hpp"

namespace warpcheck::python {
namespace {

namespace nb = nanobind;
using nlohmann::json;

/// Runs on another thread, while this one looks out for Ctrl-C and other signals.
std::string interruptibly(Session& session, const std::function<report::Report()>& run) {
  std::future<report::Report> result = std::async(std::launch::async, [&] {
    const DefaultFloatingPoint floating_point;
    return run();
  });
  std::optional<nb::python_error> interruption;
  for (bool is_done = false; !is_done;) {
    {
      const nb::gil_scoped_release others_may_run;
      is_done = result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
    }
    if (interruption || PyErr_CheckSignals() == 0) continue;
    interruption.emplace();
    session.stop();
  }
  if (interruption) throw std::move(*interruption);
  return report::to_json(result.get());
}

void bind_session(nb::module_& module) {
  using Contracts = std::map<std::string, std::pair<std::string, nb::handle>>;
  nb::class_<Session>(module, "Session")
      .def(
          "__init__",
          [](Session* session, const Contracts& contracts, const std::string& options) {
            std::map<std::string, Declarations::Declare> by_name;
            for (const auto& [name, one] : contracts) {
              by_name[name] = [data = json::parse(one.first), reference = one.second](
                                  Contract& op) { declare_with_reference(op, data, reference); };
            }
            new (session) Session(by_name, json::parse(options));
          },
          nb::keep_alive<1, 2>())
      .def("properties_of", &Session::properties_of)
      .def("check",
           [](Session& session, const std::string& op, const std::string& property, int picked) {
             return interruptibly(session, [&] { return session.check(op, property, picked); });
           })
      .def(
          "mutate",
          [](Session& session, const std::vector<std::string>& properties,
             std::optional<std::int64_t> mutants) {
            return interruptibly(session, [&] { return session.mutate(properties, mutants); });
          },
          nb::arg(), nb::arg().none())
      .def("replay",
           [](Session& session, const std::string& file) {
             return interruptibly(session, [&] { return session.replay(file); });
           })
      .def("close", &Session::close);
}

report::Report parsed(const std::string& text) { return report::parse_report(text, "the report"); }

void bind_reports(nb::module_& module) {
  module.def("write_report", [](const std::string& text, const std::string& folder) {
    report::write_report(parsed(text), folder);
  });
  module.def("clear_report", [](const std::string& folder, const std::string& operators) {
    const report::FolderClaim claim(folder, operators, {});
  });
  module.def("empty_report", [] { return report::to_json({campaigns::environment_now()}); });
  module.def("with_scores", [](const std::string& text, const std::vector<std::string>& scored) {
    report::Report whole = parsed(text);
    if (!scored.empty()) whole.mutation.emplace();
    for (const std::string& part : scored) {
      const report::Report one = parsed(part);
      for (const auto& score : one.mutation->operators) whole.mutation->add(score);
    }
    return report::to_json(whole);
  });
  module.def("exit_status", [](const std::string& text) { return exit_status(parsed(text)); });
  module.def("headline", [](const std::string& text) {
    const report::Headline headline = report::headline_of(parsed(text));
    return std::string(headline.verdict) + ". " + headline.counts;
  });
  module.def("describe_results", [](const std::string& text) {
    using Lines = std::vector<std::string>;
    std::vector<std::tuple<std::string, std::string, Lines, Lines>> described;
    for (const report::Result& result : parsed(text).results) {
      described.emplace_back(
          report::name_of(result), report::cause_of(result),
          result.counterexample ? report::details_of(*result.counterexample) : Lines(),
          report::caveats_of(result));
    }
    return described;
  });
}

/// The package's own, where they are the caller's to act on.
void translate(const std::exception_ptr& thrown, void* /*data*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const CannotCheck& error) {
    PyErr_SetString(nb::module_::import_("warpcheck._errors").attr("CannotCheck").ptr(),
                    error.what());
  } catch (const InputError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
}

}  // namespace
}  // namespace warpcheck::python

NB_MODULE(_engine, module) {
  using namespace warpcheck;
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::translate);
  python::bind_session(module);
  python::bind_reports(module);
  module.def("all_properties", [] {
    std::vector<std::string> names;
    for (const auto& property : properties::all_properties()) names.emplace_back(property.name);
    return names;
  });
  module.def("require_device", [](const std::string& name) { device::Options::parse(name); });
  module.def("valid_sizes", [](const std::string& data, nanobind::handle reference, int near) {
    Contract op("");
    python::declare_constraints(op, nlohmann::json::parse(data), reference);
    return generate::uniform_sizes(op, near, false);
  });
}
