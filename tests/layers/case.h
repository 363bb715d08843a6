/* Small programs that each make one mistake, and each have a twin that does not.
 *
 *   mistakes NAME          makes the mistake
 *   mistakes NAME fixed    does the same job correctly
 *   mistakes --twins       runs every twin, each in a process of its own
 *   mistakes --list        prints each case's name, "severity id" and the words that the message must have
 *
 * Statuses are ignored, as careless programs ignore them. What the helpers make, they release at the end. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int fixed;
extern char** words; /* Those after the case's name. */
extern cl_device_id device;
extern cl_context context;
extern cl_command_queue queue;
extern int host[1 << 16]; /* For any transfer. */

void add_case(const char* name, const char* finding, const char* mentions, void (*run)(void));

/* `mentions` are separated by semicolons. */
#define CASE(name, finding, mentions)                                                                     \
  static void name(void);                                                                                 \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, finding, mentions, name); } \
  static void name(void)
/* Correct code that is easy to suspect. It has no mistaken form. */
#define SILENT(name) CASE(name, "silent", "")
/* A program that a test runs by name. */
#define PROGRAM(name) CASE(name, "program", "")

cl_program program_of(const char* source);
/* The first kernel of the source. */
cl_kernel build(const char* source, const char* options);
/* The same, by way of its binary. */
cl_kernel reloaded(cl_kernel kernel);
#define KERNEL(...) build(#__VA_ARGS__, "")
/* out[i] = in[i] + 1, on ints. */
cl_kernel add_one(void);
/* out[i] = i, on ints. */
cl_kernel ramp(void);

cl_mem made(cl_mem_flags flags, size_t bytes, const void* data);
cl_mem empty(size_t bytes);
cl_mem holding(const void* data, size_t bytes);
/* 0, 1, 2 and so on. */
cl_mem ints(size_t count);
cl_mem floats(size_t count);
cl_mem part_of(cl_mem whole, cl_mem_flags flags, size_t origin, size_t bytes);
cl_mem image(cl_mem_flags flags, cl_channel_type type);
cl_command_queue another_queue(cl_command_queue_properties properties);
cl_context another_context(void);
/* Somewhere to put an event. */
cl_event* event_slot(void);
/* A user event that is not set. */
cl_event* closed_gate(void);
size_t device_limit(cl_device_info name);

#define SIZES(...) ((const size_t[]){__VA_ARGS__})
#define ARG(kernel, index, value) clSetKernelArg(kernel, index, sizeof(value), (__typeof__(value)[]){value})
#define ARGS_1(k, a) ARG(k, 0, a)
#define ARGS_2(k, a, b) ARGS_1(k, a), ARG(k, 1, b)
#define ARGS_3(k, a, b, c) ARGS_2(k, a, b), ARG(k, 2, c)
#define ARGS_4(k, a, b, c, d) ARGS_3(k, a, b, c), ARG(k, 3, d)
#define ARGS_PICK(a, b, c, d, name, ...) name
/* Sets the arguments, and gives the kernel. */
#define WITH(kernel, ...)                                                        \
  ({                                                                             \
    cl_kernel with = kernel;                                                     \
    ARGS_PICK(__VA_ARGS__, ARGS_4, ARGS_3, ARGS_2, ARGS_1, )(with, __VA_ARGS__); \
    with;                                                                        \
  })

cl_int launch(cl_kernel kernel, cl_uint dimensions, const size_t* global, const size_t* local);
/* In one dimension; a local size of 0 leaves it to the driver. */
cl_int run(cl_kernel kernel, size_t global, size_t local);
/* Waits for `after` unless that is NULL. */
cl_event* run_on(cl_command_queue on, cl_kernel kernel, size_t global, const cl_event* after);
void upload(cl_mem to, size_t offset, size_t bytes, const void* from);
void download(cl_mem from, size_t offset, size_t bytes);
void* map(cl_mem memory, cl_map_flags flags, size_t offset, size_t bytes);
void unmap(cl_mem memory, void* pointer);

#define NO_EVENTS 0, NULL, NULL
/* A wait list of one event in the twin, and of none in the mistake. */
#define AFTER_IF_FIXED(event) fixed ? 1 : 0, fixed ? (event) : NULL
