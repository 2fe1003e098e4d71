set(examples ${PROJECT_SOURCE_DIR}/examples)
set(demo ${PROJECT_SOURCE_DIR}/models/fashion_cnn)

# Each NAME_test.py is given the program's path, and exits with 77 if it lacks a tool.
file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "^.*/(.*)_test\\.py$" "examples.\\1" name ${script})
  add_test(NAME ${name} COMMAND python3 -B ${script} $<TARGET_FILE:acimsim>)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT ${ACIM_TEST_TIMEOUT_S})
endforeach()

add_test(NAME examples.platform_runs_a_hand_written_artifact
         COMMAND platform ${examples}/hand_written/two_tiles.json ${examples}/hand_written/x.npy)

# A compiled network has conversions on the host, and here more samples than the ring has slots.
add_test(NAME examples.platform_compiles_a_network
         COMMAND acimsim compile ${demo}/model.onnx --calib ${demo}/calib.npy --chip tiny
                 --set host.ring_samples=3 -o network.json)
add_test(NAME examples.platform_runs_a_network COMMAND platform network.json ${demo}/calib.npy)
set_tests_properties(examples.platform_compiles_a_network PROPERTIES FIXTURES_SETUP network)
set_tests_properties(examples.platform_runs_a_network PROPERTIES FIXTURES_REQUIRED network)

add_subdirectory(${examples}/regression regression)
