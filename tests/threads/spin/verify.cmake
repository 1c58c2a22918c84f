# Searches every state of MODEL with the macros in DEFINE. Passes if SPIN reports FINDING or, where that is
# empty, completes the search without an error.

separate_arguments(DEFINE)
file(MAKE_DIRECTORY ${WORK})
file(COPY_FILE ${MODEL} ${WORK}/model.pml)
function(step)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} COMMAND_ERROR_IS_FATAL ANY
    OUTPUT_VARIABLE output)
  set(output "${output}" PARENT_SCOPE)
endfunction()

# A search that stops at a fault is shorter than the optimiser's work.
set(optimise -O1)
if(FINDING)
  set(optimise -O0)
endif()
list(TRANSFORM DEFINE PREPEND -D)
step(${SPIN} ${DEFINE} -a model.pml)
step(${CC} ${optimise} -w -DSAFETY -DNOFAIR -DMEMLIM=1024 -o pan pan.c)
step(${WORK}/pan -m100000 -w22 -n)
message("${output}")

if(FINDING)
  if(NOT output MATCHES "pan:1: [^\n]*(${FINDING})")
    message(FATAL_ERROR "SPIN did not find the planted fault")
  endif()
elseif(NOT output MATCHES "errors: 0\n" OR output MATCHES "too small|not completed|out of memory")
  message(FATAL_ERROR "the model has an error, or was not searched in full")
endif()
