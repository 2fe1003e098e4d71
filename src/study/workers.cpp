#include "study/workers.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>
#include <system_error>
#include <vector>

#include "acim/base/error.hpp"

namespace acim::study {
namespace {

using Work = std::function<std::string(Index)>;
using Clock = std::chrono::steady_clock;

[[noreturn]] void cannot_start_worker() {
  fail<InputError>("cannot start a worker: {}; use fewer --jobs",
                   std::generic_category().message(errno));
}

void send_all(int channel, const char* bytes, std::size_t count) {
  while (count > 0) {
    const ssize_t sent = send(channel, bytes, count, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return;  // the other end has died, which the reader finds out
    bytes += sent;
    count -= sent;
  }
}

/// Never returns or unwinds into the copy of the parent's stack.
[[noreturn]] void serve(int channel, pid_t parent, const Work& work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Index job = 0;
  while (getppid() == parent && recv(channel, &job, sizeof job, MSG_WAITALL) == sizeof job) {
    const std::string line = work(job) + '\n';
    send_all(channel, line.data(), line.size());
  }
  _exit(0);
}

class Worker {
 public:
  Range queue;

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  bool busy() const { return busy_; }
  Index job() const { return job_; }
  int channel() const { return busy_ ? channel_ : -1; }
  double elapsed_s() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void start_next(const Work& work) {
    if (process_ < 0) spawn(work);
    job_ = queue.first++;
    busy_ = true;
    start_ = Clock::now();
    answer_.clear();
    send_all(channel_, reinterpret_cast<const char*>(&job_), sizeof job_);
  }

  /// Reads what has arrived, and replies if the job is over.
  std::optional<Reply> receive() {
    std::array<char, 1 << 16> block{};
    const ssize_t count = recv(channel_, block.data(), block.size(), 0);
    if (count < 0 && errno == EINTR) return std::nullopt;
    if (count <= 0) return Reply{Reply::Kind::died, describe_end(stop())};
    answer_.append(block.data(), count);
    if (answer_.back() != '\n') return std::nullopt;
    busy_ = false;
    return Reply{Reply::Kind::answered, answer_};
  }

  /// Returns the process's status.
  int stop() {
    int status = 0;
    if (process_ < 0) return status;
    kill(process_, SIGKILL);
    while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
    }
    close(channel_);
    process_ = -1;
    busy_ = false;
    return status;
  }

 private:
  static std::string describe_end(int status) {
    if (!WIFSIGNALED(status)) return fmt::format("its process exited with {}", WEXITSTATUS(status));
    return fmt::format("its process died of signal {} ({})", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
  }

  void spawn(const Work& work) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start_worker();
    const pid_t parent = getpid();
    process_ = fork();
    if (process_ == 0) serve(ends[1], parent, work);
    close(ends[1]);
    channel_ = ends[0];
    if (process_ > 0) return;
    close(channel_);
    cannot_start_worker();
  }

  pid_t process_ = -1;
  int channel_ = -1;
  bool busy_ = false;
  Index job_ = 0;
  Clock::time_point start_;
  std::string answer_;
};

/// An idle worker with no jobs left takes the later half of the longest queue.
void keep_busy(Worker& worker, std::vector<Worker>& pool, const Work& work) {
  if (worker.busy()) return;
  if (worker.queue.empty()) {
    const auto length = [](const Worker& other) { return other.queue.size(); };
    Range& longest = std::ranges::max_element(pool, {}, length)->queue;
    if (longest.empty()) return;
    worker.queue = {longest.first + longest.size() / 2, longest.end};
    longest.end = worker.queue.first;
  }
  worker.start_next(work);
}

/// Until a worker has something to say or is out of time.
std::vector<pollfd> wait_for(const std::vector<Worker>& pool, double timeout_s) {
  std::vector<pollfd> channels;
  double wait_s = 60;
  for (const Worker& worker : pool) {
    channels.push_back({worker.channel(), POLLIN, 0});
    if (worker.busy()) wait_s = std::clamp(timeout_s - worker.elapsed_s(), 0.0, wait_s);
  }
  poll(channels.data(), channels.size(), static_cast<int>(wait_s * 1000) + 1);
  return channels;
}

}  // namespace

void run_in_workers(Index jobs, Index workers, double timeout_s, const Work& work,
                    const std::function<void(Index job, const Reply&)>& take) {
  std::vector<Worker> pool(std::min(jobs, workers));
  const Index size = std::ssize(pool);
  for (Index i = 0; i < size; ++i) pool[i].queue = {jobs * i / size, jobs * (i + 1) / size};
  for (Index finished = 0; finished < jobs;) {
    for (Worker& worker : pool) keep_busy(worker, pool, work);
    const std::vector<pollfd> channels = wait_for(pool, timeout_s);
    for (Index i = 0; i < size; ++i) {
      Worker& worker = pool[i];
      std::optional<Reply> reply;
      if (channels[i].revents != 0) {
        reply = worker.receive();
      } else if (worker.busy() && worker.elapsed_s() > timeout_s) {
        worker.stop();
        reply = Reply{Reply::Kind::timed_out,
                      fmt::format("it ran for over {} s; raise --timeout", timeout_s)};
      }
      if (!reply) continue;
      take(worker.job(), *reply);
      ++finished;
    }
  }
}

}  // namespace acim::study
