#pragma once

#include "report/report.hpp"

// The JSON keys of each part of a report, stated once for reading and for writing.
//
//   required  always written, and must be there
//   always    always written, and may be missing
//   optional  written unless it is empty
namespace warpcheck::report {

void describe(auto& object, ErrorMap& map) {
  object.required("tensor", map.tensor);
  object.required("shape", map.shape);
  object.required("rows", map.rows);
  object.required("cols", map.cols);
  object.required("wrong", map.wrong);
}

void describe(auto& object, Evidence& evidence) {
  object.always("elements", evidence.elements);
  object.always("undecidable", evidence.undecidable);
  object.always("bound_used", evidence.bound_used);
  object.always("tightness", evidence.tightness);
}

// The names of each enumeration's values, in order.
inline std::vector<std::string_view> names_of(Failure::Kind /*kind*/) {
  return {"unknown", "value",  "order",  "claim", "gradient", "memory", "race",   "uninitialised",
          "barrier", "status", "stream", "crash", "hang",     "source", "fixture"};
}

inline std::vector<std::string_view> names_of(Mismatch::Rule /*rule*/) {
  return {"within", "between", "exactly", "same_bits", "non_finite", "ranked", "distinct"};
}

inline std::vector<std::string_view> names_of(DType /*type*/) {
  std::vector<std::string_view> names;
  names.reserve(kElementTypes.size());
  for (const TypeTraits& traits : kElementTypes) names.push_back(traits.name);
  return names;
}

std::string_view name_in_reports(auto value) { return names_of(value)[static_cast<int>(value)]; }

void describe(auto& object, Element& element) {
  object.required("tensor", element.tensor);
  object.required("index", element.index);
}

void describe(auto& object, Mismatch& mismatch) {
  describe(object, mismatch.element);
  object.required("got", mismatch.got);
  object.required("expected", mismatch.expected);
  object.always("allowed", mismatch.allowed);
  object.always("rule", mismatch.rule);
  object.always("dtype", mismatch.dtype);
  object.optional("range", mismatch.range);
  object.optional("keys", mismatch.keys);
  object.optional("got_bits", mismatch.got_bits);
  object.optional("expected_bits", mismatch.expected_bits);
  object.optional("versus", mismatch.versus);
  object.optional("unwritten", mismatch.unwritten);
}

void describe(auto& object, Caller& caller) {
  object.required("file", caller.file);
  object.required("line", caller.line);
}

void describe(auto& object, Site& site) {
  object.optional("action", site.action);
  object.always("kernel", site.kernel);
  object.always("block", site.block);
  object.always("thread", site.thread);
  object.optional("file", site.file);
  object.optional("line", site.line);
  object.always("ptx_line", site.ptx_line);
  object.optional("inlined_at", site.inlined_at);
  object.optional("any_thread", site.is_any_thread);
}

void describe(auto& object, CallPlace& call) {
  object.required("number", call.number);
  object.required("count", call.count);
  object.required("operator", call.op);
  object.always("sizes", call.sizes);
}

void describe(auto& object, Note& note) {
  object.required("label", note.label);
  object.required("text", note.text);
}

void describe(auto& object, ListedInput& input) {
  object.required("tensor", input.tensor);
  object.always("dtype", input.dtype);
  object.required("values", input.values);
}

void describe(auto& object, Counterexample& counterexample) {
  object.always("sizes", counterexample.sizes);
  object.optional("shrunk_from", counterexample.shrunk_from);
  object.always("file", counterexample.file);
  object.optional("replay", counterexample.replay);
  Failure& failure = counterexample.failure;
  object.optional("kind", failure.kind);
  object.optional("summary", failure.summary);
  object.optional("worst", failure.worst);
  object.optional("first", failure.first);
  object.optional("others", failure.others);
  object.optional("sites", failure.sites);
  object.optional("returned", failure.returned);
  object.optional("call", failure.call);
  object.optional("notes", failure.notes);
  object.optional("case", counterexample.title);
  object.optional("scalars", counterexample.scalars);
  object.optional("inputs", counterexample.inputs);
  object.optional("details", failure.details);
  object.optional("error_map", failure.map);
}

void describe(auto& object, SizeCoverage& coverage) {
  object.required("name", coverage.name);
  object.required("smallest", coverage.smallest);
  object.required("largest", coverage.largest);
  object.always("distinct", coverage.distinct);
  object.always("values", coverage.values);
}

void describe(auto& object, Fingerprint& fingerprint) {
  object.required("inputs", fingerprint.inputs);
  object.optional("sizes", fingerprint.sizes);
  object.required("tensor", fingerprint.tensor);
  object.required("bits", fingerprint.bits);
}

void describe(auto& object, Result& result) {
  object.required("operator", result.op);
  object.required("property", result.property);
  object.optional("variant", result.variant);
  object.required("status", result.status);
  object.optional("reason", result.reason);
  object.optional("mistake", result.is_mistake);
  object.optional("not_checked", result.not_checked);
  object.required("cases", result.cases);
  object.always("declined", result.declined);
  object.always("undecidable", result.undecidable);
  object.always("vacuous", result.vacuous);
  object.always("seconds", result.seconds);
  object.optional("counterexample", result.counterexample);
  object.optional("evidence", result.evidence);
  object.optional("coverage", result.coverage);
  object.optional("fingerprints", result.fingerprints);
}

void describe(auto& object, Environment& environment) {
  object.required("device", environment.device);
  object.always("gpu", environment.gpu);
  object.always("architecture", environment.architecture);
  object.always("driver", environment.driver);
  object.always("toolkit", environment.toolkit);
  object.always("library", environment.library);
  object.always("library_hash", environment.library_hash);
  object.always("version", environment.version);
  object.always("revision", environment.revision);
  object.always("seed", environment.seed);
  object.always("profile", environment.profile);
  object.always("command", environment.command);
  object.always("started", environment.started);
  object.optional("code", environment.code);
  object.optional("left_out", environment.left_out);
}

void describe(auto& object, Shard& shard) {
  object.required("index", shard.index);
  object.required("count", shard.count);
  object.always("plan", shard.plan);
}

void describe(auto& object, Benchmark& benchmark) {
  object.required("operator", benchmark.op);
  object.required("implementation", benchmark.implementation);
  object.required("sizes", benchmark.sizes);
  object.required("microseconds", benchmark.microseconds);
  object.always("spread_microseconds", benchmark.spread_microseconds);
}

void describe(auto& object, Probe& probe) {
  object.required("name", probe.name);
  object.required("status", probe.status);
  object.always("measured", probe.measured);
  object.always("allowed", probe.allowed);
  object.optional("max_ulp", probe.max_ulp);
  object.always("inputs", probe.inputs);
  object.always("sampled", probe.sampled);
  object.optional("note", probe.note);
}

void describe(auto& object, Audit& audit) {
  object.always("loaded_code", audit.loaded_code);
  object.required("probes", audit.probes);
}

void describe(auto& object, Score& score) {
  object.required("mutants", score.mutants);
  object.required("killed", score.killed);
  object.always("baseline_killed", score.baseline_killed);
}

void describe(auto& object, KindScore& kind) {
  object.required("kind", kind.kind);
  describe(object, kind.score);
}

void describe(auto& object, PropertyKills& kills) {
  object.required("property", kills.property);
  object.required("killed", kills.killed);
}

void describe(auto& object, SourceLine& place) {
  object.always("file", place.file);
  object.always("line", place.line);
}

void describe(auto& object, Survivor& survivor) {
  object.always("kernel", survivor.kernel);
  describe(object, survivor.place);
  object.always("ptx_line", survivor.ptx_line);
  object.optional("source", survivor.source);
  object.required("kind", survivor.kind);
  object.required("change", survivor.change);
  object.required("class", survivor.category);
  object.always("cases", survivor.cases);
  object.always("reaching", survivor.reaching);
  object.always("baseline_killed", survivor.baseline_killed);
  object.always("longer_seeds", survivor.longer_seeds);
  object.optional("longer_killer", survivor.longer_killer);
}

void describe(auto& object, Coverage& coverage) {
  object.always("instructions", coverage.instructions);
  object.always("executed", coverage.executed);
  object.always("branches", coverage.branches);
  object.always("taken", coverage.taken);
}

void describe(auto& object, LineCoverage& line) {
  describe(object, line.place);
  describe(object, line.coverage);
}

void describe(auto& object, KernelCoverage& kernel) {
  object.required("kernel", kernel.kernel);
  object.always("symbol", kernel.symbol);
  describe(object, kernel.coverage);
  object.always("lines", kernel.lines);
  object.always("never_run", kernel.never_run);
}

void describe(auto& object, OperatorMutation& part) {
  object.required("operator", part.op);
  object.optional("not_scored", part.not_scored);
  describe(object, part.score);
  object.always("possible", part.possible);
  object.always("untried", part.untried);
  object.always("baseline_sizes", part.baseline_sizes);
  object.always("kinds", part.kinds);
  object.always("properties", part.properties);
  object.always("survivors", part.survivors);
  object.always("kernels", part.kernels);
}

void describe(auto& object, Mutation& mutation) {
  describe(object, mutation.score);
  object.always("kinds", mutation.kinds);
  object.always("properties", mutation.properties);
  object.always("operators", mutation.operators);
  object.always("unlaunched", mutation.unlaunched);
}

void describe(auto& object, Report& report) {
  object.required("environment", report.environment);
  object.always("complete", report.complete);
  object.optional("shard", report.shard);
  object.required("results", report.results);
  object.optional("benchmarks", report.benchmarks);
  object.optional("audit", report.audit);
  object.optional("mutation", report.mutation);
}

}  // namespace warpcheck::report
