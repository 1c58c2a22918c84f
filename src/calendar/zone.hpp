#pragma once

#include <absl/time/time.h>

#include <chrono>
#include <string>
#include <utility>

namespace tickwheel::detail::calendar {

/// When a zone's clocks show a local time.
struct Instants {
  enum class Kind { unique, skipped, repeated };

  Kind kind;
  // The local time less the offset before a clock change, the change itself, and the local time
  // less the offset after it. For a unique time, all three are its instant.
  std::chrono::sys_seconds by_old_offset;
  std::chrono::sys_seconds change;
  std::chrono::sys_seconds by_new_offset;
};

/// The rules of a time zone.
class Zone {
 public:
  /// The C library can tell the offset at an instant, but not reliably the reverse.
  enum class Source { zone_file, c_library };

  Zone(std::string name, absl::TimeZone rules, Source source = Source::zone_file)
      : name_{std::move(name)}, rules_{rules}, source_{source} {}

  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// The same rules under another name.
  [[nodiscard]] Zone called(std::string name) const { return {std::move(name), rules_, source_}; }

  /// How far the clocks are ahead of UTC.
  [[nodiscard]] std::chrono::seconds offset_at(std::chrono::sys_seconds time) const;

  [[nodiscard]] Instants instants_of(std::chrono::local_seconds time) const;

 private:
  [[nodiscard]] Instants instants_from_offsets(std::chrono::local_seconds time) const;

  std::string name_;
  absl::TimeZone rules_;
  Source source_;
};

}  // namespace tickwheel::detail::calendar
