//===- Scheduler.cpp - The threads of one cluster, and how they meet ------===//

#include "core/run/execute/Scheduler.h"

#include "llvm/Support/Process.h"

// Boost's `fiber` class wraps these two functions, but needs exceptions.
#include <boost/context/detail/fcontext.hpp>
#include <sys/mman.h>

using namespace loopmap;
using namespace loopmap::execute;
namespace fcontext = boost::context::detail;
using State = Fibre::State;

/// Twice the local memory that CUDA allows a thread.
static constexpr size_t fibreStackBytes = 1 << 20;

Stack::Stack(size_t size) : size(size) {
  void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED)
    llvm::report_fatal_error("no memory is left for a thread's stack");
  base = static_cast<char *>(memory);
  mprotect(base, llvm::sys::Process::getPageSizeEstimate(), PROT_NONE);
}

Stack::~Stack() { munmap(base, size); }

void Scheduler::add(const Fibre &fibre) {
  if (spareFibres.empty())
    spareFibres.push_back(&fibres.emplace_back());
  live.push_back(spareFibres.back());
  spareFibres.pop_back();
  *live.back() = fibre;
}

void Scheduler::suspend(State state) {
  current->state = state;
  context = fcontext::jump_fcontext(context, nullptr).fctx;
}

void Scheduler::resume(Fibre &fibre) {
  // A stack is taken only now, so threads that never wait all share one.
  if (!fibre.stack) {
    if (spareStacks.empty())
      spareStacks.push_back(&stacks.emplace_back(fibreStackBytes));
    fibre.stack = spareStacks.back();
    spareStacks.pop_back();
    fibre.context = fcontext::make_fcontext(
        fibre.stack->getTop(), fibreStackBytes, [](fcontext::transfer_t from) {
          auto *self = static_cast<Scheduler *>(from.data);
          self->context = from.fctx;
          self->current->body(self->current->captures);
          self->suspend(State::Done);
        });
  }
  current = &fibre;
  fibre.context = fcontext::jump_fcontext(fibre.context, this).fctx;
  current = nullptr;
  if (fibre.state == State::Done)
    retire(fibre);
}

void Scheduler::retire(Fibre &fibre) {
  spareStacks.push_back(fibre.stack);
  if (fibre.parent && --fibre.parent->liveChildren == 0)
    fibre.parent->state = State::Ready;
}

void Scheduler::release(Fibre &fibre) {
  ++time;
  if (fibre.state == State::AtWarpOp) {
    fibre.warpSyncedAt = time;
  } else {
    fibre.workgroupSyncedAt = time;
    if (fibre.meeting.ordersGlobalMemory)
      fibre.syncedAt = time;
  }
  fibre.state = State::Ready;
}

/// Those that meet share what they know.
void Scheduler::release(ArrayRef<Fibre *> group) {
  VectorClock known;
  for (Fibre *fibre : group)
    known.join(fibre->clock);
  for (Fibre *fibre : group) {
    release(*fibre);
    fibre->clock = known;
  }
}

static auto isIn(State state) {
  return [state](const Fibre *fibre) { return fibre->state == state; };
}

int64_t Scheduler::countLiveWarps(int64_t rank) const {
  uint64_t warps = 0;
  for (Fibre *fibre : live)
    if (fibre->rank == rank && fibre->state != State::Done)
      warps |= uint64_t(1) << fibre->position / warpSize % 64;
  return llvm::popcount(warps);
}

bool Scheduler::releaseBlocked() {
  bool released = false;
  for (Fibre *fibre : live)
    if (fibre->state == State::Blocked && fibre->wait.isOver()) {
      fibre->state = State::Ready;
      fruitlessPolls = 0;
      released = true;
    }
  return released;
}

bool Scheduler::giveUpPolls() {
  constexpr int64_t mostPolls = 2000;
  if (++fruitlessPolls > mostPolls)
    return false;
  bool released = false;
  for (Fibre *fibre : live)
    if (fibre->state == State::Blocked && fibre->wait.mayGiveUp) {
      fibre->state = State::Ready;
      released = true;
    }
  return released;
}

/// Gives each member the fold of all members' values.
static void reduceAmong(ArrayRef<Fibre *> members, int64_t copies) {
  const Meeting &first = members.front()->meeting;
  SmallVector<char> total(first.value, first.value + first.bytes);
  for (int64_t turn = 1; turn < copies * int64_t(members.size()); ++turn)
    first.combine(total.data(), members[turn / copies]->meeting.value);
  for (Fibre *member : members)
    llvm::copy(total, member->meeting.value);
}

static void reduceInWarp(ArrayRef<Fibre *> lanes, int64_t warpSize) {
  const Meeting &meeting = lanes.front()->meeting;
  int64_t span = meeting.clusterSize * meeting.clusterStride;
  std::map<std::pair<int64_t, int64_t>, SmallVector<Fibre *>> clusters;
  for (Fibre *fibre : lanes) {
    int64_t lane = fibre->position % warpSize;
    clusters[{lane / span, lane % meeting.clusterStride}].push_back(fibre);
  }
  for (auto &[key, members] : clusters)
    reduceAmong(members, std::min(members.front()->width, meeting.clusterSize));
}

static void shuffleInWarp(ArrayRef<Fibre *> lanes, int64_t warpSize) {
  // All lanes that one fibre stands for hold the same value.
  if (lanes.front()->width > 1)
    return;
  std::map<int64_t, std::string> offered;
  for (Fibre *fibre : lanes)
    offered[fibre->position % warpSize].assign(fibre->meeting.value,
                                               fibre->meeting.bytes);
  for (Fibre *fibre : lanes) {
    Meeting &meeting = fibre->meeting;
    auto source = meeting.sourceLane ? offered.find(*meeting.sourceLane)
                                     : offered.begin();
    constexpr char absentLane = 0x6b;
    if (source == offered.end())
      std::fill_n(meeting.value, meeting.bytes, absentLane);
    else
      llvm::copy(source->second, meeting.value);
  }
}

/// One warp at a time, so that it runs ahead of the others as a real one may.
/// A lane that is blocked may yet come, so its warp goes on only as a last
/// resort, and only at an op that can do without it.
bool Scheduler::releaseOneWarp(bool waitsForBlocked) {
  auto getWarp = [&](const Fibre *fibre) {
    return std::pair(fibre->rank, fibre->position / warpSize);
  };
  SmallVector<Fibre *> lanes;
  llvm::SmallDenseSet<std::pair<int64_t, int64_t>> blocked;
  for (Fibre *fibre : live)
    if (fibre->state == State::AtWarpOp)
      lanes.push_back(fibre);
    else if (fibre->state == State::Blocked)
      blocked.insert(getWarp(fibre));
  if (!blocked.empty())
    llvm::erase_if(lanes, [&](Fibre *fibre) {
      return blocked.contains(getWarp(fibre)) &&
             (waitsForBlocked || fibre->meeting.neededLanes != 0);
    });
  if (lanes.empty())
    return false;
  size_t pick = order == Order::Ascending    ? 0
                : order == Order::Descending ? lanes.size() - 1
                                             : random() % lanes.size();
  auto warp = getWarp(lanes[pick]);
  llvm::erase_if(lanes, [&](Fibre *f) { return getWarp(f) != warp; });

  // Lanes at the earliest op go first, and so catch up with those that wait
  // where the branches rejoin. An op that needs all lanes comes last.
  auto getTurn = [](const Fibre *fibre) {
    return std::pair(fibre->meeting.neededLanes != 0, fibre->meeting.order);
  };
  int64_t site = (*llvm::min_element(lanes, [&](Fibre *lhs, Fibre *rhs) {
                   return getTurn(lhs) < getTurn(rhs);
                 }))->meeting.site;
  llvm::erase_if(lanes, [&](Fibre *f) { return f->meeting.site != site; });

  const Meeting &meeting = lanes.front()->meeting;
  release(lanes);
  if (meeting.exchange) {
    meeting.exchange(lanes);
    for (Fibre *fibre : lanes)
      fibre->warpSyncedAt = ++time;
  } else if (meeting.combine) {
    reduceInWarp(lanes, warpSize);
  } else if (meeting.value) {
    shuffleInWarp(lanes, warpSize);
  }
  for (Fibre *fibre : lanes) {
    fibre->meeting.lanes = int64_t(lanes.size()) * fibre->width;
    fibre->meeting.isFirst = fibre == lanes.front();
  }
  return true;
}

/// Releases each team that is complete, with the value of its first thread.
bool Scheduler::releaseTeams() {
  bool released = false;
  // The threads of the launch come first, in the order of their positions.
  ArrayRef<Fibre *> threads = ArrayRef(live).take_while(
      [](Fibre *fibre) { return fibre->thread && !fibre->parent; });
  for (auto [index, first] : llvm::enumerate(threads)) {
    const Meeting &meeting = first->meeting;
    if (first->state != State::AtTeamBarrier ||
        first->position % meeting.teamWidth)
      continue;
    ArrayRef<Fibre *> team =
        threads.drop_front(index)
            .take_front(meeting.teamWidth)
            .take_while([rank = first->rank](Fibre *fibre) {
              return fibre->rank == rank;
            });
    if (!llvm::all_of(team, [&](Fibre *fibre) {
          return fibre->state == State::AtTeamBarrier &&
                 fibre->meeting.site == meeting.site;
        }))
      continue;
    release(team);
    for (Fibre *fibre : team)
      fibre->meeting.value = meeting.value;
    released = true;
  }
  return released;
}

/// As in PTX, a thread that has ended is not waited for.
Fibre *Scheduler::findLateForCluster(const Fibre &waiting) const {
  for (Fibre *fibre : live)
    if (!llvm::is_contained(
            {State::Done, State::AwaitingChildren, State::AtLoopEnd},
            fibre->state) &&
        fibre->clusterArrivals < waiting.clusterWaits)
      return fibre;
  return nullptr;
}

bool Scheduler::releaseClusterWaits() {
  bool released = false;
  // The threads mostly wait for the same phase.
  std::map<int64_t, bool> isOver;
  for (Fibre *fibre : live) {
    if (fibre->state != State::AtClusterWait)
      continue;
    auto [phase, isNew] = isOver.try_emplace(fibre->clusterWaits);
    if (isNew)
      phase->second = !findLateForCluster(*fibre);
    if (phase->second) {
      fibre->state = State::Ready;
      released = true;
    }
  }
  return released;
}

/// Sets `divergence` if the threads of the block can never all meet.
bool Scheduler::releaseBlock(ArrayRef<Fibre *> block) {
  for (State elsewhere :
       {State::Blocked, State::AtClusterWait, State::AtWarpOp})
    if (llvm::any_of(block, isIn(elsewhere)))
      return false;
  State state = State::AtLoopEnd;
  for (State earlier : {State::AtTeamBarrier, State::AtBarrier})
    if (llvm::any_of(block, isIn(earlier)))
      state = earlier;
  auto waiting = llvm::to_vector(llvm::make_filter_range(block, isIn(state)));
  if (waiting.empty())
    return false;
  const Fibre &first = *waiting.front();
  for (Fibre *fibre : block) {
    if (first.meeting.meetsOtherOps &&
        (fibre->state == State::Done ||
         (fibre->state == state && fibre->meeting.meetsOtherOps)))
      continue;
    bool isElsewhere = fibre->state == state
                           ? fibre->meeting.site != first.meeting.site
                           : state == State::AtTeamBarrier;
    if (!fibre->hasExited && (fibre->state == State::Done || isElsewhere)) {
      divergence = {first, *fibre};
      return false;
    }
  }

  if (first.meeting.combine)
    reduceAmong(waiting, first.width);
  release(waiting);
  return true;
}

bool Scheduler::releaseBlocks() {
  std::map<int64_t, SmallVector<Fibre *>> blocks;
  if (llvm::all_of(live, [](Fibre *fibre) { return fibre->rank == 0; }))
    return releaseBlock(live);
  for (Fibre *fibre : live)
    blocks[fibre->rank].push_back(fibre);
  return llvm::any_of(
      llvm::make_second_range(blocks),
      [&](ArrayRef<Fibre *> block) { return releaseBlock(block); });
}

Scheduler::Divergence Scheduler::findStall() const {
  if (divergence)
    return *divergence;
  if (auto stuck = llvm::find_if(live, isIn(State::Blocked));
      stuck != live.end())
    return {**stuck, **stuck};
  const Fibre &stuck = **llvm::find_if(live, isIn(State::AtClusterWait));
  return {stuck, *findLateForCluster(stuck)};
}

std::optional<Scheduler::Divergence>
Scheduler::run(function_ref<bool()> onIdle) {
  std::vector<Fibre *> ready;
  while (true) {
    // A fibre that ended stays in sight of barriers until its parent goes on.
    ready.clear();
    bool allDone = true;
    size_t kept = 0;
    for (Fibre *fibre : live) {
      if (fibre->state == State::Done && fibre->parent &&
          fibre->parent->liveChildren == 0) {
        spareFibres.push_back(fibre);
        continue;
      }
      live[kept++] = fibre;
      allDone &= fibre->state == State::Done;
      if (fibre->state == State::Ready)
        ready.push_back(fibre);
    }
    live.resize(kept);

    if (allDone)
      break;
    if (ready.empty() && !releaseBlocked() &&
        !releaseOneWarp(/*waitsForBlocked=*/true) && !releaseTeams() &&
        !releaseClusterWaits() && !releaseBlocks() && !onIdle() &&
        !releaseOneWarp(/*waitsForBlocked=*/false) && !giveUpPolls())
      return findStall();

    if (order == Order::Descending)
      std::ranges::reverse(ready);
    else if (order == Order::Shuffled)
      llvm::shuffle(ready.begin(), ready.end(), random);
    for (Fibre *fibre : ready)
      resume(*fibre);
  }
  llvm::append_range(spareFibres, live);
  live.clear();
  fruitlessPolls = 0;
  return std::nullopt;
}
