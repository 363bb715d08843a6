using namespace clfit::ids;
const clfit::Engine engine({.memory_bytes = 4 << 20});
const clfit::Kernel smooth(engine, source, "smooth");
smooth.run({.global = {width, height}}, clfit::in(src, clfit::between(y - 2, y + 3)), clfit::out(dst, y), width, height);
