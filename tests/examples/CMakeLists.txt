set(examples ${PROJECT_SOURCE_DIR}/examples)
set(demo ${PROJECT_SOURCE_DIR}/models/fashion_cnn)

add_test(NAME examples.contention
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/contention_test.py
                 $<TARGET_FILE:acimsim>)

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
add_test(NAME examples.regression_catches_one_cycle
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/regression_test.py $<TARGET_FILE:acimsim>)

add_test(NAME examples.report_in_a_browser
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/report_test.py $<TARGET_FILE:acimsim>)
set_tests_properties(examples.report_in_a_browser PROPERTIES SKIP_RETURN_CODE 77)
