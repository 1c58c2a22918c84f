/* The way from a producer to a sleeping host: TimerTable::notify_wheel and announce_sleep,
 * CellInbox, and the loop's Waker. A TimerThread's flag and condition variable do the Waker's work.
 *
 * One producer makes CALLS calls, scheduling and cancelling at will on two cells, which it uses
 * again while they are still queued. RIVALS (0 or 1) others schedule once. Time passes at any
 * moment. Checked: the loop never sleeps past a deadline whose call has returned, and it files one
 * thread's timers in the order scheduled. Each #ifdef plants a fault. */

#define CELLS 3
#define NEVER 3

#define min(a, b) ((a) < (b) -> (a) : (b))

bool armed[CELLS], queued[CELLS], in_inbox[CELLS];
byte deadline[CELLS], sequence[CELLS];
bool of_next_batch[CELLS];  /* its stamp is above the limit of the batch that is being collected */
bool stamping[CELLS];       /* ... or will be, by the limit that a producer has read */
bool returned[CELLS];       /* the call that scheduled it has returned */
byte filed[CELLS] = NEVER;

byte first_deferred = NEVER;
byte now;
byte awake_by = NEVER;
bool flag, asleep, event;   /* the loop's flag, and the Waker's two */
bool sleeping;
byte limit;
byte wakers;                /* threads between lowering awake_by and the end of the signal */

#define next_wakeup min(filed[0], min(filed[1], filed[2]))

inline submit(cell) {
  if
  :: must_submit -> d_step { in_inbox[cell] = true; must_submit = false }
  :: else
  fi
}

inline wake_for(cell) {
  if
  :: deadline[cell] >= awake_by
  :: d_step { deadline[cell] < awake_by -> awake_by = deadline[cell]; wakers++ };
     flag = true;
     if
     :: d_step { asleep -> asleep = false }; d_step { event = true; wakers-- }
     :: d_step { !asleep -> wakers-- }
     fi
  fi
}

inline schedule(cell) {
  atomic {
    if :: deadline[cell] = 1 :: deadline[cell] = 2 fi;
    calls++; sequence[cell] = calls; stamping[cell] = true
  };
  d_step { of_next_batch[cell] = stamping[cell]; stamping[cell] = false };
  d_step { armed[cell] = true; must_submit = !queued[cell]; queued[cell] = true };
#ifdef WAKE_BEFORE_SUBMIT
  wake_for(cell);
  submit(cell);
#else
  submit(cell);
  wake_for(cell);
#endif
  returned[cell] = true
}

inline cancel(cell) {
  d_step {
    calls++; armed[cell] = false; returned[cell] = false;
    must_submit = !queued[cell]; queued[cell] = true
  };
  submit(cell)
}

active proctype busy_producer() {
  byte calls;
  bool must_submit;
  schedule(0);
end:
  do
  :: calls < CALLS && !armed[0] -> schedule(0)
  :: calls < CALLS && !armed[1] -> schedule(1)
  :: calls < CALLS && armed[0] -> cancel(0)
  od
}

active [RIVALS] proctype other_producer() {
  byte calls;
  bool must_submit;
  schedule(2)
}

active proctype clock() {
  now = 1;
  now = 2
}

#ifdef NO_DEFERRAL
#define must_defer(cell) false
#else
#define must_defer(cell) (armed[cell] && (of_next_batch[cell] || sequence[cell] != listed[cell]))
#endif

#define overtakes(cell) (armed[1 - cell] && queued[1 - cell] && sequence[1 - cell] < sequence[cell])

inline list(cell) {
  if
  :: taken[cell] -> listed[cell] = sequence[cell]
  :: else
  fi
}

inline file_or_defer(cell) {
  if
  :: !taken[cell]
  :: taken[cell] -> d_step {
       if
       :: must_defer(cell) ->
          in_inbox[cell] = true; first_deferred = min(first_deferred, deadline[cell])
       :: else ->
          if
          :: cell < 2 && armed[cell] -> overtakes_another = overtakes(cell)
          :: else
          fi;
          assert(!overtakes_another);
          queued[cell] = false;
          filed[cell] = (armed[cell] -> deadline[cell] : NEVER)
       fi;
       taken[cell] = false; listed[cell] = 0
     }
  fi
}

inline collect() {
  d_step {
    first_deferred = NEVER;
    of_next_batch[0] = false; of_next_batch[1] = false; of_next_batch[2] = false;
    stamping[0] = false; stamping[1] = false; stamping[2] = false
  };
  d_step { taken[0] = in_inbox[0]; taken[1] = in_inbox[1]; in_inbox[0] = false; in_inbox[1] = false };
  d_step { taken[2] = in_inbox[2]; in_inbox[2] = false; listed[2] = taken[2] };
  list(0);
  list(1);
  if
  :: listed[0] <= listed[1] -> file_or_defer(0); file_or_defer(1)
  :: else -> file_or_defer(1); file_or_defer(0)
  fi;
  file_or_defer(2)
}

/* A timer that has run is as good as far away. Its cell is used again only after a cancel. */
inline expire(cell) {
  if
  :: filed[cell] <= now && !queued[cell] -> filed[cell] = NEVER; done[cell] = sequence[cell]
  :: filed[cell] <= now && queued[cell] -> filed[cell] = NEVER
  :: else
  fi
}

byte done[CELLS];

active proctype loop() {
  bool taken[CELLS], overtakes_another, renew;
  byte listed[CELLS];
  do
  :: collect();
     d_step { expire(0); expire(1); expire(2); first_deferred = NEVER };
     renew = awake_by <= now || next_wakeup < awake_by;                   /* announce_sleep */
     d_step { awake_by = (renew -> next_wakeup : awake_by); renew = false };
#ifndef NO_LOOK_AFTER_ANNOUNCING
     collect();
#endif
     d_step {                                                             /* settle_sleep */
       awake_by = min(awake_by, next_wakeup); awake_by = min(awake_by, first_deferred);
       first_deferred = NEVER
     };
     limit = awake_by;
     asleep = true;
#ifdef NO_LOOK_AT_FLAG
     sleeping = true;
#else
     sleeping = !flag;
#endif
end: d_step { !sleeping || event || now >= limit -> event = event && !sleeping; sleeping = false };
     d_step { asleep = false; limit = 0 };
     flag = false
  od
}

#define in_time(cell) (!returned[cell] || done[cell] == sequence[cell] || deadline[cell] >= limit)
#define undisturbed (sleeping && !event && wakers == 0 && now < limit)

active proctype audit() {
end:
  d_step { undisturbed -> assert(in_time(0) && in_time(1) && in_time(2)) }
}
