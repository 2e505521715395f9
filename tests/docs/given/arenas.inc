#include <haft/memory/group.hpp>
