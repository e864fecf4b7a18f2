# Writes the commit of the checkout `root` as C++ into `output`, which is touched only if that has changed.
if(EXISTS ${root}/.git)
  execute_process(COMMAND git -C ${root} describe --always --dirty --abbrev=40 --exclude=*
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${output} CONTENT "namespace tinylm {\nconst char* build_commit() { return \"${commit}\"; }\n}\n")
