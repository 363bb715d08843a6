/* A command waits for an event of another queue, which has to be flushed. */
#include "case.h"

static cl_event* fill_on(cl_command_queue on) {
  cl_event* filled = event_slot();
  clEnqueueFillBuffer(on, empty(256), host, 4, 0, 256, 0, NULL, filled);
  return filled;
}

static cl_event* marker_after(const cl_event* event) {
  cl_event* reached = event_slot();
  clEnqueueMarkerWithWaitList(queue, 1, event, reached);
  return reached;
}

CASE(read_behind_unflushed_queue, "warning missing-flush", "clEnqueueReadBuffer") {
  cl_command_queue other = another_queue(0);
  cl_event* filled = fill_on(other);
  if (fixed) clFlush(other);
  clEnqueueReadBuffer(queue, ints(64), CL_TRUE, 0, 256, host, 1, filled, NULL);
}

CASE(queues_finished_in_wrong_order, "warning missing-flush", "clFinish") {
  cl_command_queue other = another_queue(0);
  marker_after(fill_on(other));
  clFinish(fixed ? other : queue);
  clFinish(fixed ? queue : other);
}

CASE(flushed_too_early, "warning missing-flush", "clWaitForEvents") {
  cl_command_queue other = another_queue(0);
  clFlush(other);
  cl_event* reached = marker_after(fill_on(other));
  if (fixed) clFlush(other);
  clWaitForEvents(1, reached);
}

SILENT(flushed_implicitly) {
  cl_command_queue other = another_queue(0);
  // By a wait for events of both queues.
  cl_event* filled = fill_on(other);
  clWaitForEvents(2, (cl_event[]){*marker_after(filled), *filled});
  // By a blocking command, which in an out-of-order queue says nothing of the others' ends.
  other = another_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  marker_after(fill_on(other));
  clEnqueueReadBuffer(other, ints(1), CL_TRUE, 0, 4, host, NO_EVENTS);
  clFinish(queue);
  // By a release.
  marker_after(fill_on(other));
  clRetainCommandQueue(other);
  clReleaseCommandQueue(other);
  clFinish(queue);
}
