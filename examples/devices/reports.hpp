// Each report gives false if something that a driver claims does not work.
#pragma once

#include <string>

bool report_opencl_imports();
bool report_pairs(const std::string& device);
