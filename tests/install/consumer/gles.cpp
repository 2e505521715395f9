#include "round_trip.hpp"

#include <haft/gles/gles.hpp>

int main() {
  const auto gpu = haft::gles::context::open().value();
  const auto current = gpu.make_current().value();
  return survives_round_trip<haft::gles::buffer>(gpu) ? 0 : 1;
}
