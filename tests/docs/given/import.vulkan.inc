using namespace haft;
