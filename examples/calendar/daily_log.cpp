// A log that starts a new file at each midnight in Berlin. Here it runs in manual time, through the
// weekend on which the clocks go forward. In production it gets `loop.timers()`.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include <tickwheel/calendar.hpp>

using namespace std::chrono_literals;
namespace chrono = std::chrono;
namespace fs = std::filesystem;

namespace {

class DailyLog {
 public:
  DailyLog(tickwheel::Wheel& wheel, fs::path folder, std::string_view zone)
      : folder_{std::move(folder)},
        midnight_{"@daily", zone},
        // After a suspend of some days this runs once, for the latest midnight.
        rotation_{wheel, midnight_, [this](chrono::sys_seconds midnight) { open(midnight); }} {
    open(chrono::floor<chrono::seconds>(tickwheel::wall_time(wheel)));
  }

  void write(std::string_view line) { file_ << line << '\n' << std::flush; }

 private:
  void open(chrono::sys_seconds time) {
    const chrono::year_month_day date{chrono::floor<chrono::days>(midnight_.local_time(time))};
    std::ostringstream name;
    name << int{date.year()} << std::setfill('0') << '-' << std::setw(2) << unsigned{date.month()}
         << '-' << std::setw(2) << unsigned{date.day()} << ".log";
    file_ = std::ofstream{folder_ / name.str(), std::ios::app};
    file_.exceptions(std::ios::failbit | std::ios::badbit);
  }

  fs::path folder_;
  std::ofstream file_;
  tickwheel::Cron midnight_;
  tickwheel::CronTimer rotation_;
};

void log_three_days(const fs::path& folder) {
  tickwheel::Wheel wheel{{.clock = tickwheel::manual_time}};
  tickwheel::set_wall_time(wheel, chrono::sys_days{2025y / 3 / 28} + 23h);  // midnight in Berlin
  DailyLog log{wheel, folder, "Europe/Berlin"};
  const tickwheel::CronTimer work{wheel, {"30 * * * *", "UTC"}, [&] { log.write("still here"); }};
  wheel.advance_by(71h - 1min);
}

}  // namespace

int main() {
  const fs::path folder =
      fs::temp_directory_path() / ("daily-log-" + std::to_string(std::random_device{}()));
  fs::create_directory(folder);
  log_three_days(folder);

  using Lines = std::map<std::string, std::ptrdiff_t>;
  Lines lines;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    std::ifstream file{entry.path()};
    lines[entry.path().filename().string()] = std::count(std::istreambuf_iterator{file}, {}, '\n');
  }
  fs::remove_all(folder);
  for (const auto& [name, count] : lines) {
    std::cout << name << " has " << count << " lines, one for each hour\n";
  }
  const Lines expected{{"2025-03-29.log", 24}, {"2025-03-30.log", 23}, {"2025-03-31.log", 24}};
  return lines == expected ? 0 : 1;
}
