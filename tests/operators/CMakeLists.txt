set(ACIM_ONNXRUNTIME_PYTHON "" CACHE FILEPATH "A Python with tests/operators/requirements.txt")

add_executable(float_reference float_reference.cpp)
target_link_libraries(float_reference PRIVATE acim::graph)

if(ACIM_ONNXRUNTIME_PYTHON)
  add_test(NAME operators.onnxruntime COMMAND ${ACIM_ONNXRUNTIME_PYTHON} -B -m pytest -q
           -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(operators.onnxruntime PROPERTIES TIMEOUT ${ACIM_TEST_TIMEOUT_S}
                       ENVIRONMENT ACIM_BUILD=${PROJECT_BINARY_DIR})
endif()
