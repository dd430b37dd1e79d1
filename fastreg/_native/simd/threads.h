/* Native threads that live for one loop, so none is left to a forked child or to the program. */
#include <stdint.h>

#ifdef _WIN32
#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>
typedef HANDLE ThreadHandle;
#else
#include <pthread.h>
typedef pthread_t ThreadHandle;
#endif

typedef struct Thread {
    void (*run)(struct Thread *);
    void *context;
    int number;
    ThreadHandle handle;
} Thread;

#ifdef _WIN32
static unsigned __stdcall enter_thread(void *thread)
{
    ((Thread *)thread)->run((Thread *)thread);
    return 0;
}
static int start_thread(Thread *thread)
{
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, enter_thread, thread, 0, NULL);
    return thread->handle != NULL;
}
static void join_thread(Thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}
static int64_t fetch_add(int64_t *counter, int64_t step)
{
    return InterlockedExchangeAdd64(counter, step);
}
#else
static void *enter_thread(void *thread)
{
    ((Thread *)thread)->run((Thread *)thread);
    return NULL;
}
static int start_thread(Thread *thread)
{
    return !pthread_create(&thread->handle, NULL, enter_thread, thread);
}
static void join_thread(Thread *thread) { pthread_join(thread->handle, NULL); }
static int64_t fetch_add(int64_t *counter, int64_t step)
{
    return __atomic_fetch_add(counter, step, __ATOMIC_RELAXED);
}
#endif
