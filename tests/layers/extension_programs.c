/* Programs that need what newer_driver.c adds. */
#include "case.h"

enum { immutable_flag = 1 << 6 };

/* FLAGS beside the immutable one, and whether the host then writes. */
PROGRAM(immutable_buffer) {
  cl_mem memory = made(immutable_flag | CL_MEM_COPY_HOST_PTR | atoi(words[0]), 256, host);
  run(WITH(add_one(), memory, empty(256)), 64, 0);
  atoi(words[1]) ? upload(memory, 0, 256, host) : download(memory, 0, 256);
}

/* TYPE WRITTEN_LEVEL READ_LEVEL SIDE, on an image with three levels whose sides are 8. */
PROGRAM(mip_levels) {
  const cl_image_desc description = {atoi(words[0]), 8, 8, 8, 8, .num_mip_levels = 3};
  const cl_mem_object_type type = description.image_type;
  const int is_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  const int used = type == CL_MEM_OBJECT_IMAGE1D                                          ? 1
                   : type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 2
                                                                                          : 3;
  size_t origin[4] = {0}, region[3] = {1, 1, 1};
  for (int d = 0; d < used; ++d) region[d] = is_array && d == used - 1 ? 8 : atoi(words[3]);
  cl_mem picture = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &description, NULL, NULL);
  origin[used] = atoi(words[1]);
  clEnqueueWriteImage(queue, picture, CL_TRUE, origin, region, 0, 0, host, NO_EVENTS);
  origin[used] = atoi(words[2]);
  clEnqueueReadImage(queue, picture, CL_TRUE, origin, region, 0, 0, host, NO_EVENTS);
  clReleaseMemObject(picture);
}
