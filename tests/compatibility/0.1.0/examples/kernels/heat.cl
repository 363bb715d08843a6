// One time step of heat flow along a rod whose ends are held at their temperatures.
kernel void diffuse(global const float* now, global float* next) {
  const size_t x = get_global_id(0);
  next[x] = (now[x - 1] + 2 * now[x] + now[x + 1]) / 4;
}
