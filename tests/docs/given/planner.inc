#include <haft/memory/plan.hpp>

const std::vector<haft::buffer_request> buffers{{.begin = 0, .end = 2, .bytes = 1024}};
