// With many rounds this is bound by arithmetic, and with one by memory.
kernel void cosines(global const float* from, global float* to, int rounds) {
  const float start = from[get_global_id(0)];
  const float step = 1.0f / rounds;
  float sum = 0;
  for (int round = 0; round < rounds; ++round) sum += cos(start + round * step);
  to[get_global_id(0)] = sum;
}

kernel void reflect(global float* numbers) { numbers[get_global_id(0)] = 1 - numbers[get_global_id(0)]; }
