add_executable(platform main.cpp)
target_link_libraries(platform PRIVATE acim::soc acim::functional)
