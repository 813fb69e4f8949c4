# Writes the man page: pumice.1.in, with the commands and options as the program's help lists them,
# so that the two cannot differ.
#
#     cmake -DPROGRAM=build/pumice -DOUTPUT=pumice.1 -P cmake/manual.cmake
cmake_minimum_required(VERSION 3.21)

# What the program prints, escaped for roff. A semicolon would split a CMake list, so it goes by
# its code.
function(ask out)
    execute_process(COMMAND ${PROGRAM} ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE "\\" "\\e" text "${text}")
    string(REPLACE ";" "\\N'59'" text "${text}")
    string(REPLACE "-" "\\-" text "${text}")
    string(REPLACE "[" "\\(lB" text "${text}")
    string(REPLACE "]" "\\(rB" text "${text}")
    set(${out} "${text}" PARENT_SCOPE)
endfunction()

# Adds a section to `commands`. An option that an earlier section explains is only named.
function(add_command name)
    ask(help ${name} --help)
    string(REGEX MATCH "^usage: pumice ${name} ?([^\n]*)\n\n([^\n]*)" heading "${help}")
    string(APPEND commands ".SS \"pumice ${name} \\fR${CMAKE_MATCH_1}\"\n\\&${CMAKE_MATCH_2}\n")

    string(REGEX MATCHALL "\n +\\\\-[^\n]*" rows "${help}")
    foreach(row IN LISTS rows)
        string(REGEX MATCH "((\\\\-., )?(\\\\-\\\\-[^ ]+))( [^ ]+)?  +(.*)" parts "${row}")
        set(entry ".TP\n\\fB${CMAKE_MATCH_1}\\fI${CMAKE_MATCH_4}\\fR\n\\&${CMAKE_MATCH_5}\n")
        string(FIND "${commands}" "${entry}" earlier)
        if(NOT parts)
            message(FATAL_ERROR "cannot read this line of the help of ${name}: ${row}")
        elseif(earlier LESS 0)
            string(APPEND commands "${entry}")
        else()
            list(APPEND repeated "\\fB\\%${CMAKE_MATCH_3}\\fR")
        endif()
    endforeach()
    if(repeated)
        list(JOIN repeated ",\n" repeated)
        string(APPEND commands ".PP\nAs above:\n${repeated}.\n")
    endif()
    set(commands "${commands}" PARENT_SCOPE)
endfunction()

ask(version --version)
string(STRIP "${version}" version)
ask(overview --help)
string(REGEX MATCHALL "\n  [a-z]+ " names "${overview}")
foreach(name IN LISTS names)
    string(STRIP "${name}" name)
    add_command(${name})
endforeach()
string(STRIP "${commands}" commands)
configure_file(${CMAKE_CURRENT_LIST_DIR}/pumice.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
