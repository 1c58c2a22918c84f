find_program(SPIN spin REQUIRED)
find_program(SPIN_CC NAMES gcc cc REQUIRED)

# spin_test(<model> <case> <sizes> [<finding>]) searches the model with the macro <case> defined.
# With a finding, the case is a planted fault, and that must be what SPIN reports.
function(spin_test model case sizes)
  set(name spin.${model}.${case})
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DSPIN=${SPIN} -DCC=${SPIN_CC}
    -DMODEL=${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml "-DDEFINE=${case} ${sizes}" "-DFINDING=${ARGN}"
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/verify.cmake)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 LABELS single_thread)
endfunction()

spin_test(cell SOUND "CROWD=2")
spin_test(cell SOUND_WITH_DETOURS "CROWD=1")
spin_test(cell SOUND_WITH_A_HOLD "CROWD=1 HOLDS=true")
spin_test(cell BURST_IGNORES_STOP "CROWD=1" "cancelled")
spin_test(cell CANCEL_IN_TWO_STEPS "CROWD=1" "assertion violated")
spin_test(cell CLAIM_WHILE_MOVING "CROWD=1" "owed")
spin_test(cell OUTDATED_JOB_RUNS "CROWD=1" "owed")
spin_test(cell HOLDER_IGNORES_STOP "CROWD=1" "stopped")
spin_test(cell WAITER_NOT_TOLD "CROWD=1" "invalid end state")

spin_test(wake SOUND_WITH_REUSE "CALLS=4 RIVALS=0")
spin_test(wake SOUND_WITH_A_RIVAL "CALLS=1 RIVALS=1")
spin_test(wake NO_LOOK_AFTER_ANNOUNCING "CALLS=2 RIVALS=0" "limit")
spin_test(wake WAKE_BEFORE_SUBMIT "CALLS=2 RIVALS=0" "limit")
spin_test(wake NO_LOOK_AT_FLAG "CALLS=2 RIVALS=0" "limit")
spin_test(wake NO_DEFERRAL "CALLS=4 RIVALS=0" "overtakes")
