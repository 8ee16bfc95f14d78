#include "report/write.hpp"

#include "report/json.hpp"
#include "support/files.hpp"

namespace warpcheck::report {

void write_report(const Report& report, const std::filesystem::path& dir) {
  write_file(dir / "report.json", to_json(report));
  write_file(dir / "junit.xml", to_junit(report));
  write_file(dir / "summary.md", to_markdown(report));
  write_file(dir / "report.html", to_html(report));
  write_file(dir / "report.sarif", to_sarif(report));
  if (report.mutation) write_file(dir / "coverage.lcov", to_lcov(*report.mutation));
}

}  // namespace warpcheck::report
