typedef struct {
  float3 position;
  float mass;
  uchar steps;
} Particle;

typedef struct {
  float wind;
  float history[2047];
} Workspace;

// Each work-item moves its particle, and keeps the path in a workspace of its own.
kernel void drift(global Particle* particles, global Workspace* workspaces) {
  global Particle* particle = &particles[get_global_id(0)];
  global Workspace* own = &workspaces[get_global_id(0)];
  for (int step = 0; step < particle->steps; ++step) {
    own->history[step + 1] = own->history[step] + own->wind * particle->mass;
  }
  particle->position.z += own->history[particle->steps];
}
