#include <haft/memory/group.hpp>

#include <thread>
