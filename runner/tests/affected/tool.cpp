// A tool with one small job for each way in which an edit can reach a test.
// `tool JOB` prints that job's answer.
#include "tool.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int two = 2;

JOB(body) { return two + 10; }

JOB(header) { return inlined(two); }

static const int numbers[] = {31, 37, 41, 43, 47, 53, 59, 61};
JOB(table) { return numbers[two]; }

JOB(string) { return puts("a plain string") < 0; }

// clang makes this a table of distances.
static const char *const names[] = {"first name", "second name", "third name", "fourth name"};
JOB(names) { return puts(names[two]) < 0; }

static const char *const letters[] = {"aa", "bb", "yc"};
JOB(letter) { return letters[two][0]; }

double scale = 1.5;
JOB(constant) { return two * 1234.5; }
JOB(variable) { return two * scale; }

APART static int side(int value) { return value + two; }
JOB(cases) {
  switch (two) {
  case 0: return side(70) * 3;
  case 1: return side(71) / 5;
  case 2: return side(72) + 7;
  case 3: return side(73) - 9;
  case 4: return side(74) ^ 11;
  case 5: return side(75) | 13;
  }
  return 0;
}

APART __attribute__((cold)) int rarely(int value) { return value + two; }
JOB(cold) {
  if (two == 2)
    return rarely(80) + rarely(1000);
  return side(two) * side(3);
}

struct Shape {
  APART virtual int corners() { return 90; }
};
struct Square : Shape { /* no override */ };
APART int ask(Shape *volatile shape) { return shape->corners(); }
JOB(virtual) {
  Square square;
  return ask(&square);
}

struct Red {};
struct Blue {};
APART void raise_red() { if (two) throw Red(); }
JOB(catch) {
  try {
    try { raise_red(); } catch (Red &) { return 100; }
  } catch (...) {
  }
  return 101;
}

APART static int local() { return two + 110; }
JOB(local) { return local(); }
int job_other();

APART static void *in_thread(void *) { return (void *)(long)(two + 120); }
JOB(thread) {
  pthread_t thread;
  void *answer;
  pthread_create(&thread, nullptr, in_thread, nullptr);
  pthread_join(thread, &answer);
  return (long)answer;
}

APART static int in_child() { return two + 130; }
JOB(fork) {
  int status;
  if (fork() == 0)
    _exit(in_child());
  wait(&status);
  return WEXITSTATUS(status);
}

JOB(exec) { return execlp("tool", "tool", "started", nullptr); }
JOB(started) { return two + 140; }

int library_function();
extern int library_data[];
JOB(library) { return library_function(); }

JOB(plugin) {
  void *plugin = dlopen("plugin.so", RTLD_NOW);
  return ((int (*)())dlsym(plugin, "plugin_function"))() + *(int *)dlsym(plugin, "plugin_data");
}

APART static int spare() { return two + 150; }
JOB(caller) { return spare(); }

struct Option {
  int value;
  APART Option(int initial) : value(initial + two) {}
} option(160);
JOB(option) { return option.value; }

int greeting;
__attribute__((constructor)) static void start_up() { greeting = two + 170; }
JOB(constructor) { return greeting; }

JOB(shared) { return library_data[two]; }

#define ROW(name) if (!strcmp(words[1], #name)) return printf("%d\n", job_##name()) < 0;
int main(int, char **words) {
  ROW(body) ROW(header) ROW(table) ROW(string) ROW(names) ROW(letter) ROW(constant) ROW(variable) ROW(cases)
  ROW(cold) ROW(virtual) ROW(catch) ROW(local) ROW(other) ROW(thread) ROW(fork) ROW(exec)
  ROW(started) ROW(library) ROW(plugin) ROW(caller) ROW(option) ROW(constructor) ROW(shared)
  return 1;
}
