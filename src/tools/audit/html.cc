#include "lib/base/embedded.h"
#include "lib/base/hash.h"
#include "tools/audit/advisories.h"
#include "tools/audit/formats.h"

namespace bulkhead {
std::span<const EmbeddedFile> audit_data();
}

namespace bulkhead::audit {
namespace {

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += std::string_view("&<>\"'").contains(c) ? fmt::format("&#{};", static_cast<int>(c))
                                                      : std::string(1, c);
  }
  return escaped;
}

// Our own sentences put commands in backticks.
std::string html_with_code(std::string_view text) {
  const auto parts = split(text, '`');
  if (parts.size() % 2 == 0) return html_text(text);
  std::string html;
  for (size_t at = 0; at < parts.size(); ++at)
    html += at % 2 == 0 ? html_text(parts[at]) : "<code>" + html_text(parts[at]) + "</code>";
  return html;
}

std::string html_badge(Level level) {
  return fmt::format(R"(<span class="level {}">{}</span>)", name_of(level),
                     level == Level::none ? "–" : name_of(level));
}

std::string html_list(std::string_view heading, const Strings& items) {
  if (items.empty()) return {};
  std::string html = fmt::format("<h3>{}</h3><ul>", heading);
  for (const auto& item : items) html += "<li>" + html_text(item) + "</li>";
  return html + "</ul>\n";
}

std::string html_overview(const Report& report) {
  if (report.servers.empty()) return "<p>No servers were found.</p>\n";
  std::string html =
      R"(<div class="wide"><table><thead><tr><th scope="col">Server</th><th scope="col">From</th><th scope="col">Behind bulkhead</th>)";
  for (const Pattern pattern : kPatterns)
    html += fmt::format(R"(<th scope="col">{}</th>)", title_of(pattern));
  html += "</tr></thead><tbody>\n";
  for (size_t index = 0; index < report.servers.size(); ++index) {
    const Server& server = report.servers[index];
    html +=
        fmt::format(R"(<tr><th scope="row"><a href="#server-{}">{}</a></th><td>{}</td><td>{}</td>)", index,
                    html_text(server.name), html_text(server.source), server.confined ? "yes" : "no");
    for (const Pattern pattern : kPatterns) html += "<td>" + html_badge(server.exposure(pattern)) + "</td>";
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string html_server(const Server& server, size_t index) {
  std::string html =
      fmt::format(R"(<section id="server-{}"><h2>{}</h2><p class="faint">{} · {}:{}{}</p>)", index,
                  html_text(server.name), html_text(server.source), html_text(server.file), server.line,
                  server.labels.empty() ? "" : " · " + join(server.labels, ", "));
  if (server.probe)
    html += "<p>" + server.probe->summary() + "</p>" + html_list("Not probed", server.probe->gaps);
  if (server.findings.empty()) html += "<p>No findings.</p>";
  for (const Finding& finding : server.findings) {
    html += fmt::format(
        R"(<article>{}<div><h3>{}</h3><p>{}</p><p><b>Fix:</b> {}</p><p class="faint">{} · {} · {}</p></div></article>)"
        "\n",
        html_badge(finding.level), html_text(finding.title), html_with_code(finding.evidence),
        html_with_code(finding.fix), title_of(finding.pattern), finding.owasp, finding.rule);
  }
  return html + "</section>\n";
}

}  // namespace

std::string report_to_html(const Report& report, std::string_view version) {
  const std::string_view style = audit_data()[1].bytes;
  std::string html = fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>MCP server audit</title><style>{}</style></head>
<body><main><h1>MCP server audit</h1><p>{}</p>
)",
                                 to_base64(sha256(style)), style, report.summary());
  html += html_list("Could not be audited", report.problems) + html_overview(report);
  for (size_t index = 0; index < report.servers.size(); ++index)
    html += html_server(report.servers[index], index);
  return html +
         fmt::format(
             R"(<footer class="faint">{}<p>bulkhead {} · {} · advisories as of {}</p></footer></main></body></html>)"
             "\n",
             html_list("Files read", report.files), version, format_time(unix_milliseconds()).substr(0, 10),
             advisories_date());
}

}  // namespace bulkhead::audit
