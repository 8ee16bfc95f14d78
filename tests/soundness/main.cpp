// The long search for a legal evaluation outside its bound: soundness_search SEED EVALUATIONS

#include <fmt/core.h>

#include "tests/soundness/search.hpp"

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::invalid_argument("give a seed and a number of evaluations");
    const warpcheck::soundness::Findings found =
        warpcheck::soundness::search(std::stoull(argv[1]), std::llround(std::stod(argv[2])));
    for (const std::string& line : found.shortest) fmt::print("{}\n", line);
    fmt::print("{} evaluations, and {} more that are undecidable: {} outside their bounds\n",
               found.evaluations, found.undecidable, found.outside);
    return found.outside == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "soundness_search: %s\n", error.what());
    return 2;
  }
}
