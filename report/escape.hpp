#pragma once

#include <string>
#include <string_view>

// Users' text stays text. Each function gives one line of valid UTF-8, with control characters
// spelled out.
namespace warpcheck::report {

/// For element content and quoted attributes, in XML and in HTML.
std::string xml_text(std::string_view text);

/// For Markdown prose and table cells.
std::string markdown_text(std::string_view text);

/// For a place where no character is markup, such as an indented code block.
std::string literal_text(std::string_view text);

}  // namespace warpcheck::report
