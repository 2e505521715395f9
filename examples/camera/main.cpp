// camera [/dev/videoN]
//
// Turns a camera's frames into a network's input without copying them. With no device it plays frames from memfds.
#include "pipeline.hpp"
#include "playback.hpp"
#include "v4l2_camera.hpp"

#include <exception>
#include <iostream>

namespace {

int run(auto camera) {
  constexpr int frames = 30;
  const auto gpu = haft::opencl::context::open().value();
  example::pipeline pipeline(gpu, camera, 224);
  const haft::memory_info memory = pipeline.memory_info();
  std::cout << camera.ring.size() << " buffers of " << camera.layout.width << "x" << camera.layout.height << " are "
            << (memory.sharing == haft::sharing::shared ? "shared with " : "copied to ") << gpu.device().name << " by "
            << memory.route << '\n';

  float worst = 0;
  for (int frame = 0; frame < frames; ++frame) worst = std::max(worst, pipeline.next());
  std::cout << frames << " frames became 3x224x224 floats, within " << worst << " of the CPU's\n";
  return worst < 2e-3F ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  return argc > 1 ? run(example::v4l2_camera(argv[1])) : run(example::playback(640, 360));
} catch (const std::exception& failure) {
  std::cerr << "camera: " << failure.what() << '\n';
  return 1;
}
