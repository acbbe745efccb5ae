/* Peterson's filter lock: N processes each enter the critical section once. The same as filter.c:
   no step makes more than one access to shared memory. */
byte level[N], victim[N], inside;

inline next_other() {
  other++;
  if :: other == _pid -> other++ :: else fi
}

active [N] proctype process() {
  byte step = 1, other;
climb:
  level[_pid] = step;
  d_step { victim[step] = _pid; other = (_pid == 0 -> 1 : 0) }
look:
  if
  :: level[other] >= step ->
    if
    :: victim[step] == _pid -> goto look
    :: d_step { victim[step] != _pid; next_other() }
    fi
  :: d_step { level[other] < step; next_other() }
  fi;
  if
  :: other < N -> goto look
  :: d_step { other >= N && step < N - 1; step++; other = 0 }; goto climb
  :: d_step { other >= N && step == N - 1; step = 0; other = 0 }
  fi;
  d_step { assert(inside == 0); inside++ };
  inside--;
  level[_pid] = 0
}
