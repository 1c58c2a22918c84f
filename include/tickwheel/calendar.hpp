#pragma once

// Schedules in local time, and timers that follow them. Link tickwheel::calendar.

#include <tickwheel/calendar/catch_up.hpp>
#include <tickwheel/calendar/cron.hpp>
#include <tickwheel/calendar/cron_timer.hpp>
#include <tickwheel/patterns/wall_timer.hpp>
#include <tickwheel/tickwheel.hpp>
