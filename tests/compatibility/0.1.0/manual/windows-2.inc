using namespace clfit::ids;
const clfit::Kernel sum(engine, R"(
  kernel void sum(global const float* data, global const uint2* table, global float* sums) {
    const size_t strip = get_global_id(0);
    for (uint at = table[strip].x; at < table[strip].y; ++at) sums[strip] += data[at];
  })");
sum.run({.global = {arrays.size()}}, clfit::in(clfit::Strips(arrays), x), clfit::out(sums, x));
