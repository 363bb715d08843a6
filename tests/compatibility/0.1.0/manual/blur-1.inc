#include <clfit/blur.hpp>

clfit::Engine engine;
const clfit::ImageShape shape{.rows = 2160, .columns = 3840, .channels = 3};  // and .row_stride_samples
const clfit::ImageView source(pixels, shape);                                 // a vector, a span or a DeviceArray
const clfit::ImageView target(result, shape);
clfit::blur(engine, source, target, {.sigma_x = 2, .sigma_y = 2});
clfit::filter(engine, source, target, {.taps_x = {-1, 0, 1}, .taps_y = {1, 2, 1}, .border = clfit::Border::mirror});
