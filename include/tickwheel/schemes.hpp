#pragma once

// The classic timer structures behind one interface. docs/schemes.md compares them.

#include <tickwheel/schemes/factory.hpp>
#include <tickwheel/schemes/geometry.hpp>
#include <tickwheel/schemes/timer_manager.hpp>
#include <tickwheel/tickwheel.hpp>
