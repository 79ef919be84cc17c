#include "runtime/threads/queue.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "runtime/system.hpp"

namespace gmill {

struct JobQueue::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  std::atomic<int> unfinished = 0;
  bool is_stopping = false;
  std::thread thread;
  const int process = process_id();

  // A fork copies the handle of the thread but not the thread, and its jobs stay with the parent.
  bool is_forked() const { return process != process_id(); }
  bool is_own_thread() const { return thread.get_id() == std::this_thread::get_id(); }

  void serve() {
    for (std::unique_lock lock(mutex);; changed.notify_all()) {
      changed.wait(lock, [&] { return !jobs.empty() || is_stopping; });
      if (jobs.empty()) return;
      const std::function<void()> job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      job();
      lock.lock();
      --unfinished;
    }
  }
};

// In the child of a fork, the thread's own reference keeps the state from ever being destroyed.
void JobQueue::finish() {
  if (!state_ || state_->is_forked()) return;
  wait_for_jobs();
  {
    const std::lock_guard lock(state_->mutex);
    state_->is_stopping = true;
  }
  state_->changed.notify_all();
  if (state_->is_own_thread()) {
    state_->serve();
  } else {
    state_->thread.join();
  }
  if (state_->thread.joinable()) state_->thread.detach();
  state_ = nullptr;
}

void JobQueue::add(std::function<void()> job) {
  if (!state_ || state_->is_forked()) {
    auto state = std::make_shared<State>();
    state->thread = std::thread([state] { state->serve(); });
    state_ = std::move(state);
  }
  const std::lock_guard lock(state_->mutex);
  state_->jobs.push_back(std::move(job));
  ++state_->unfinished;
  state_->changed.notify_all();
}

void JobQueue::wait_for_jobs() const {
  if (state_->unfinished == 0 || state_->is_forked() || state_->is_own_thread()) return;
  std::unique_lock lock(state_->mutex);
  state_->changed.wait(lock, [&] { return state_->unfinished == 0; });
}

}  // namespace gmill
