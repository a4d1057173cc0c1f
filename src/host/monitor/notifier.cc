#include "host/monitor/notifier.h"

namespace bulkhead::monitor {

using namespace std::chrono_literals;

Notifier::~Notifier() {
  for (Process& sender : senders_) sender.wait_for(500ms);
}

void Notifier::tell(const Event& event, const std::optional<trust::Awaited>& awaits) {
  const auto is_news = trust::post_notice(caller_, server_, event, awaits);
  const Environment& environment = caller_.environment;
  const bool has_desktop = environment.find("DBUS_SESSION_BUS_ADDRESS") || environment.find("DISPLAY") ||
                           environment.find("WAYLAND_DISPLAY");
  const auto now = std::chrono::steady_clock::now();
  if (!is_news.value_or(true) || !has_desktop || now < quiet_until_) return;
  quiet_until_ = now + 5s;  // A burst makes one notification; `status` has the rest.

  std::erase_if(senders_, [](Process& sender) { return sender.wait_for(0ms).has_value(); });
  // The body is markup, in which notify-send also undoes backslash escapes.
  std::string body = replace_all(visible(describe(event), 400), "&", "&amp;");
  body = replace_all(replace_all(replace_all(body, "<", "&lt;"), ">", "&gt;"), "\\", "\\\\");
  auto sender = start_program(
      {.arguments = {"notify-send", "--app-name=bulkhead", "--", "bulkhead: " + server_, body}}, environment);
  if (sender) senders_.push_back(std::move(*sender));
}

}  // namespace bulkhead::monitor
