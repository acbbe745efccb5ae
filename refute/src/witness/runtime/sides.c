/* ---- Running both sides ---- */

static void presv_signal(int number) {
  presv_end(number == SIGALRM ? "does not stop" : number == SIGFPE ? "divides by zero" : PRESV_ABORTS, 0);
}

static void presv_prepare(void);
static void presv_call(void);
static void presv_compare_results(void);

/* A local that nothing wrote then holds something other than zero. */
static void __attribute__((noinline)) presv_soil_stack(void) {
  volatile unsigned stack[1 << 14];
  for (int k = 0; k < 1 << 14; k++) stack[k] = 0x40490fdb + k;
}

/* One byte goes down it when the original has ended. */
static int presv_progress[2];

static void *presv_run(void *signals) {
  pthread_sigmask(SIG_UNBLOCK, signals, 0);
#ifdef _OPENMP
  void omp_set_num_threads(int), omp_set_max_active_levels(int);
  omp_set_num_threads(1);
  omp_set_max_active_levels(0);
#endif
#if PRESV_SOILS_HEAP && defined __GLIBC__
  int mallopt(int, int);
  mallopt(-6 /* M_PERTURB */, 0xbf);
#endif
  for (presv_side = 0; presv_side < 2; presv_side++) {
    if (presv_side == 1 && write(presv_progress[1], "", 1) != 1) _exit(2);
    presv_prepare();
    presv_next = presv_script, presv_calls = presv_allocations = presv_keeps = 0;
    strcpy(presv_ending[presv_side], "returns");
    alarm(PRESV_SECONDS);
    if (!sigsetjmp(presv_escape, 1)) presv_soil_stack(), presv_call();
    alarm(0);
  }
  presv_side = 1;
  if (strcmp(presv_ending[0], presv_ending[1]))
    presv_fail("the original %s, the transformed side %s", presv_ending[0], presv_ending[1]);
  if (presv_logged[1] < presv_logged[0]) presv_see("the function of", presv_text("no call", -1));
  if (strcmp(presv_ending[0], "does not stop") && strcmp(presv_ending[0], PRESV_ABORTS)) presv_compare_results();
  presv_compare_padding();
  puts("no difference");
  fflush(stdout);
  _exit(0);
}

static int presv_start(void) {
  static const int caught[] = {SIGALRM, SIGFPE, SIGABRT, SIGILL};
  pthread_t thread;
  pthread_attr_t attributes;
  sigset_t signals;
  for (int k = 0; k < 4; k++) signal(caught[k], presv_signal);
  sigemptyset(&signals);
  sigaddset(&signals, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &signals, 0);
  /* A thread of its own has room for large local arrays. */
  pthread_attr_init(&attributes);
  for (size_t room = (size_t)1 << 30; room >= 1 << 20; room /= 2)
    if (!pthread_attr_setstacksize(&attributes, room) && !pthread_create(&thread, &attributes, presv_run, &signals))
      pthread_join(thread, 0);
  return 2;
}

static pid_t presv_child;
static void presv_give_up(int number) { kill(presv_child, SIGKILL); }

/* A wild write may wreck all of the above, so another process has the last word. */
int main(void) {
  int status;
  char byte;
  if (pipe(presv_progress) || (presv_child = fork()) < 0) return 2;
  if (presv_child == 0) _exit(presv_start());
  close(presv_progress[1]);
  signal(SIGALRM, presv_give_up);
  alarm(2 * PRESV_SECONDS + 20);
  while (waitpid(presv_child, &status, 0) < 0) {}
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  if (read(presv_progress[0], &byte, 1) == 1) presv_fail("the transformed side ends with signal %d", WTERMSIG(status));
  fprintf(stderr, "the original ends with signal %d\n", WTERMSIG(status));
  _exit(2);
}
