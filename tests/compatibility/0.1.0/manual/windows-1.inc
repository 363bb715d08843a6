using namespace clfit::ids;
const clfit::Engine engine;  // Or Engine(your_queue).
const auto smooth = clfit::Kernel::from_file(engine, "smooth.cl");
const clfit::Report report = smooth.run({.global = {width, height}}, clfit::in(src, clfit::between(y - 2, y + 3)),
                                        clfit::out(dst, y), width, height);
