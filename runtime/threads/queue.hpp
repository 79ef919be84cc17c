// A thread that runs jobs one after another.
#pragma once

#include <functional>
#include <memory>

namespace gmill {

class JobQueue {
 public:
  JobQueue() = default;
  ~JobQueue() { finish(); }
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;

  // The job must not throw. The first one starts the thread.
  void add(std::function<void()> job);
  // Until no job is left. It is free if there is none, and within a job it does nothing.
  void wait() const {
    if (state_) wait_for_jobs();
  }
  // Runs the jobs that are left, and ends the thread. A job may call this, and may destroy the queue.
  void finish();

 private:
  struct State;

  void wait_for_jobs() const;

  std::shared_ptr<State> state_;
};

}  // namespace gmill
