/* One cell of src/threads/timer_table.cpp, whose functions lend their names to the parts here.
 *
 * Its first timer is one-shot or periodic, with or without an executor. CROWD threads reschedule
 * it and as many cancel it and wait, while the host and CROWD workers run, refuse or drop it. A
 * full executor is offered the run again, and a burst may go straight on to its next run. A
 * second timer takes the cell as soon as it is free, and the stale id must not reach that one.
 * With HOLDS, scheduling holds the cell, as it does in a TimerThread.
 *
 * Each d_step is one operation on the state word; a compare-and-swap loop whose outcome depends on
 * that word alone is one too. A deadline is a serial number, and may fall due at any moment.
 * Each #ifdef plants a fault. */

#define MAX_EXPIRIES 3
#ifndef HOLDS
#define HOLDS false
#endif

mtype = { vacant, armed, sent, running };

/* The state word. */
byte generation = 1;
mtype phase = vacant;
bool queued, held, moving, moved, stopped, awaited, periodic, has_executor;
byte round;

/* The rest of the cell, and what is round it. */
byte deadline;
byte captures;              /* the generation whose callback is in the cell */
bool is_free = true;
bool in_inbox;
byte filed;                 /* the deadline that the wheel has, or 0 */
bool notified;
bool has_id;
chan jobs = [MAX_EXPIRIES] of { byte, byte, byte };  /* generation, round, deadline */
chan line = [1] of { byte, byte, byte };

/* Each of these two happens once at most, and not in a crowd, which has too many states for it. */
bool caught_up = CROWD > 1;
bool was_full = CROWD > 1;

/* What the assertions need. */
byte serial;
byte owed;                  /* the deadline that the latest answer promised */
byte in_run;                /* the generation whose callback is running */
bool cancelled;             /* these three are about the first timer */
bool prevented;
bool ran;
bool repeats;

#define lives_as(wanted) (generation == wanted && phase != vacant)
#define belongs_in_wheel (phase == armed && !stopped)

#ifdef OUTDATED_JOB_RUNS
#define is_valid (generation == ticket && phase == sent && !stopped)
#else
#define is_valid (generation == ticket && phase == sent && round == ticket_round && !stopped)
#endif

#ifdef CLAIM_WHILE_MOVING
#define claimable (belongs_in_wheel && !queued)
#else
#define claimable (belongs_in_wheel && !queued && !moving)
#endif

inline set_queued() { must_submit = !queued; queued = true }

inline notify_wheel() {
  if
  :: must_submit -> d_step { assert(!in_inbox); in_inbox = true; must_submit = false }
  :: else
  fi
}

inline vacate() {
  if
  :: phase == armed -> set_queued()
  :: else
  fi;
  must_notify = awaited;
  generation++; phase = vacant; round = 0;
  held = false; moving = false; moved = false; stopped = false; awaited = false;
  periodic = false; has_executor = false
}

inline destroy_captures() { d_step { assert(captures != 0 && in_run == 0); captures = 0 } }

inline recycle() {
  notify_wheel();
  d_step { assert(!is_free); is_free = true }
}

inline end_held() {
  destroy_captures();
  d_step { vacate() };
  recycle();
#ifndef WAITER_NOT_TOLD
  d_step { notified = notified || must_notify; must_notify = false }
#endif
}

inline release() {
  d_step {
#ifdef HOLDER_IGNORES_STOP
    released = true;
#else
    released = !stopped || phase == running;
#endif
    held = !released
  };
  if
  :: released
  :: else -> end_held()
  fi
}

inline rearm_and_release() {
  deadline = mine;
  d_step { phase = armed; moving = false; moved = false; set_queued(); mine = 0 };
  notify_wheel();
  release()
}

/* The moment at which a run begins, for every answer. */
inline begin_run() {
  assert(due == owed);
  assert(generation == 2 || !cancelled);
  assert(generation == 2 || repeats || !ran);
  ran = ran || generation == 1;
  phase = running;
  due = 0
}

inline run_and_finish() {
  do
  :: d_step { assert(captures == generation && in_run == 0); in_run = generation };
     in_run = 0;
     d_step {
       !held -> held = true;
       if
       :: !periodic || stopped -> mine = 0
       :: periodic && !stopped && moved -> mine = deadline
       :: else -> serial++; owed = serial; mine = serial
       fi
     };
     if
     :: mine == 0 -> end_held(); break
     :: mine != 0 -> rearm_and_release(); break
     :: d_step { mine != 0 && !moved && !caught_up -> caught_up = true; deadline = mine; mine = 0 };
        if
#ifdef BURST_IGNORES_STOP
        :: d_step { held = false; assert(!cancelled) }
#else
        :: d_step { !stopped -> held = false; assert(!cancelled) }
        :: stopped -> end_held(); break
#endif
        fi
     fi
  od
}

#define LOCALS bool must_submit, must_notify, released; byte mine

inline schedule(repeating, on_executor) {
  d_step { is_free -> is_free = false };
  d_step { assert(captures == 0); captures = generation; serial++; deadline = serial };
  d_step {
    assert(phase == vacant);
    phase = armed; periodic = repeating; has_executor = on_executor; owed = deadline;
    held = HOLDS; set_queued()
  };
  notify_wheel();
  if
  :: HOLDS -> release()
  :: else
  fi
}

active proctype scheduler() {
  LOCALS;
  bool wants_executor;
  atomic {
    if :: repeats = true :: skip fi;
    if :: wants_executor = true :: skip fi
  };
  schedule(repeats, wants_executor);
  has_id = true;
  schedule(false, wants_executor)
}

active [CROWD] proctype rescheduler() {
  LOCALS;
  bool during_run;
  has_id;
  if
  :: !lives_as(1) || stopped || (phase == running && !periodic)
  :: d_step {
       lives_as(1) && !stopped && (phase != running || periodic) && !held ->
       held = true; during_run = phase == running;
       if
       :: during_run -> moved = true
       :: else -> phase = armed; moving = true
       fi;
       serial++; owed = serial; mine = serial
     };
     if
     :: during_run -> deadline = mine; release()
     :: else -> rearm_and_release()
     fi
  fi
}

active [CROWD] proctype canceller() {
  LOCALS;
  has_id;
  if
  :: d_step { !lives_as(1) || (stopped && phase != running) -> assert(in_run != 1) }
  :: d_step { lives_as(1) && phase == running -> stopped = true; cancelled = true };
     d_step { awaited = awaited || lives_as(1); mine = lives_as(1) };
     mine == 0 || notified;
     assert(in_run != 1 && captures != 1)
  :: d_step {
       lives_as(1) && phase != running && !stopped && held ->
       assert(!prevented); stopped = true; cancelled = true; prevented = true
     }
#ifdef CANCEL_IN_TWO_STEPS
  :: lives_as(1) && phase != running && !stopped && !held ->
     d_step { assert(!cancelled && in_run == 0); vacate(); cancelled = true; prevented = true };
#else
  :: d_step {
       lives_as(1) && phase != running && !stopped && !held ->
       assert(!prevented); vacate(); cancelled = true; prevented = true
     };
#endif
     destroy_captures();
     recycle()
  fi
}

/* route_of and hand_over. A run that finds no room waits in its line, with its ticket. */
inline offer() {
  if
  :: !is_valid
  :: d_step { is_valid && !held -> held = true };
     assert(captures == ticket);
     release();
     if
     :: released -> jobs ! ticket, ticket_round, due
     :: d_step { released && !was_full -> was_full = true; line ! ticket, ticket_round, due }
     :: !released
     fi
  fi;
  d_step { due = 0; ticket = 0; ticket_round = 0; released = false }
}

active proctype host() {
  LOCALS;
  byte expiries, due, ticket, ticket_round;
end:
  do
  :: d_step { in_inbox -> in_inbox = false };                             /* file */
     d_step { queued = false; mine = belongs_in_wheel };
     d_step { filed = (mine -> deadline : 0); mine = 0 }
  :: d_step { filed != 0 && expiries < MAX_EXPIRIES -> expiries++; due = filed; filed = 0 };
     if                                                                   /* claim */
     :: d_step { !claimable -> due = 0 }
     :: d_step { claimable && !has_executor -> begin_run() };
        run_and_finish()
     :: d_step {
          claimable && has_executor ->
          phase = sent; round++; ticket = generation; ticket_round = round
        };
        offer()
     fi
  :: line ? ticket, ticket_round, due; offer()
  od
}

/* A refusal is a run with the error handler in the callback's place, so this covers it too. */
active [CROWD] proctype worker() {
  LOCALS;
  byte due, ticket, ticket_round;
end:
  do
  :: jobs ? ticket, ticket_round, due;
     if                                                                   /* redeem */
     :: d_step { !is_valid -> due = 0; ticket = 0; ticket_round = 0 }
     :: d_step { is_valid -> begin_run(); ticket = 0; ticket_round = 0 };
        run_and_finish()
     fi;
     released = false
  od
}

/* When nothing more can happen, no timer has been lost and no cell has leaked. */
active proctype audit() {
  timeout;
  d_step {
    assert(!stopped);
    assert(!held && !queued && phase != sent && phase != running);
    assert(phase == vacant || filed == owed);
    assert(phase != vacant || (is_free && filed == 0 && captures == 0));
    assert(repeats || prevented != ran)
  }
}
