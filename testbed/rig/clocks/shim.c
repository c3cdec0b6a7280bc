/* Preloaded into a service: its wall clock reads behind by the seconds in the file that TESTBED_CLOCK names.
 *
 * The kernel has no namespace for the wall clock. libfaketime is tied to the C library that it was built
 * against, so the host's would not load in most images. This uses no header and no versioned symbol, and so
 * suits any glibc or musl on a 64-bit machine. `python tools/build_clock_shim.py` makes the files beside it.
 */

struct timespec { long seconds, nanoseconds; };
struct timeval { long seconds, microseconds; };
struct itimerspec { struct timespec interval, value; };

extern char *getenv(const char *), *dlerror(void);
extern int open(const char *, int, ...), close(int);
extern long syscall(long, ...);
extern void *mmap(void *, unsigned long, int, int, int, long), *dlsym(void *, const char *);
extern void *dlvsym(void *, const char *, const char *) __attribute__((weak)); /* musl lacks it. */

enum { REALTIME = 0, REALTIME_COARSE = 5, TAI = 11, ABSOLUTE = 1, READ_ONLY = 0, READABLE = 1, SHARED = 1 };
#define NEXT ((void *)-1)
#ifdef __x86_64__
#define SYS_CLOCK_GETTIME 228
#else
#define SYS_CLOCK_GETTIME 113
#endif
/* No machine has been up since 1985, so a later deadline is on the wall clock. One past 2200 means never. */
#define EARLIEST_DATE 500000000L
#define LATEST_DATE 7300000000L

__attribute__((used)) static const char built_from[] = SOURCE_DIGEST;
static const long no_lag = 0;
static const volatile long *lag = &no_lag;
static int (*real_clock_gettime)(int, struct timespec *);

static int read_clock(int clock, struct timespec *now) {
    /* An allocator may ask the time before `load` has run, and `dlsym` may allocate. */
    int failed = real_clock_gettime ? real_clock_gettime(clock, now) : syscall(SYS_CLOCK_GETTIME, clock, now);
    if (!failed && (clock == REALTIME || clock == REALTIME_COARSE || clock == TAI))
        now->seconds -= *lag;
    return failed;
}

int clock_gettime(int clock, struct timespec *now) { return read_clock(clock, now); }

int timespec_get(struct timespec *now, int base) { return base == 1 && !read_clock(REALTIME, now); }

int gettimeofday(struct timeval *now, int *zone) {
    struct timespec exact;
    read_clock(REALTIME, &exact);
    if (now)
        *now = (struct timeval){exact.seconds, exact.nanoseconds / 1000};
    if (zone)
        zone[0] = zone[1] = 0;
    return 0;
}

long time(long *copy) {
    struct timespec now;
    read_clock(REALTIME, &now);
    if (copy)
        *copy = now.seconds;
    return now.seconds;
}

/* The kernel keeps the true time, so a wait until a date that was worked out here would end at once. */
static const struct timespec *for_the_kernel(const struct timespec *deadline, struct timespec *moved) {
    if (!deadline || deadline->seconds < EARLIEST_DATE || deadline->seconds > LATEST_DATE)
        return deadline;
    *moved = (struct timespec){deadline->seconds + *lag, deadline->nanoseconds};
    return moved;
}

static void *find(const char *name) {
    /* For condition variables, an older glibc's `dlsym` gives those of before 2003. */
    void *found = dlvsym ? dlvsym(NEXT, name, "GLIBC_2.3.2") : 0;
    return found ? found : dlsym(NEXT, name);
}

#define WAITS(each) \
    each(pthread_cond_timedwait) each(sem_timedwait) each(pthread_mutex_timedlock) \
    each(pthread_rwlock_timedrdlock) each(pthread_rwlock_timedwrlock) each(clock_nanosleep) each(timerfd_settime)
#define DECLARE(name) static __typeof__(name) *real_##name;
#define RESOLVE(name) real_##name = find(#name);
/* Where the threads' library is loaded late, `load` found nothing. */
#define REAL(name) (real_##name ? real_##name : (__typeof__(name) *)find(#name))

typedef int wait_for_lock(void *, const struct timespec *);
wait_for_lock sem_timedwait, pthread_mutex_timedlock, pthread_rwlock_timedrdlock, pthread_rwlock_timedwrlock;
int pthread_cond_timedwait(void *, void *, const struct timespec *);
int clock_nanosleep(int, int, const struct timespec *, struct timespec *);
int timerfd_settime(int, int, const struct itimerspec *, struct itimerspec *);
WAITS(DECLARE)

#define WAIT_FOR_LOCK(name) \
    int name(void *lock, const struct timespec *deadline) { \
        struct timespec moved; \
        return REAL(name)(lock, for_the_kernel(deadline, &moved)); \
    }
WAIT_FOR_LOCK(sem_timedwait)
WAIT_FOR_LOCK(pthread_mutex_timedlock)
WAIT_FOR_LOCK(pthread_rwlock_timedrdlock)
WAIT_FOR_LOCK(pthread_rwlock_timedwrlock)

int pthread_cond_timedwait(void *condition, void *mutex, const struct timespec *deadline) {
    struct timespec moved;
    return REAL(pthread_cond_timedwait)(condition, mutex, for_the_kernel(deadline, &moved));
}

int clock_nanosleep(int clock, int flags, const struct timespec *until, struct timespec *left) {
    struct timespec moved;
    return REAL(clock_nanosleep)(clock, flags, flags & ABSOLUTE ? for_the_kernel(until, &moved) : until, left);
}

int timerfd_settime(int timer, int flags, const struct itimerspec *asked, struct itimerspec *before) {
    struct itimerspec moved;
    if (asked && flags & ABSOLUTE && for_the_kernel(&asked->value, &moved.value) == &moved.value) {
        moved.interval = asked->interval;
        asked = &moved;
    }
    return REAL(timerfd_settime)(timer, flags, asked, before);
}

__attribute__((constructor)) static void load(void) {
    WAITS(RESOLVE)
    real_clock_gettime = dlsym(NEXT, "clock_gettime");
    dlerror(); /* Or the service would take a name that was not found for an error of its own. */
    const char *path = getenv("TESTBED_CLOCK");
    int file = path ? open(path, READ_ONLY) : -1;
    if (file < 0)
        return;
    void *shared = mmap(0, sizeof *lag, READABLE, SHARED, file, 0);
    if (shared != (void *)-1)
        lag = shared;
    close(file);
}
