//! Pairs that differ on rare inputs, through storage that one function's code does not show.

use crate::never_proved;

#[test]
fn a_copy_of_a_global_pointer_across_a_call() {
    never_proved(
        "int *gp; void ext(void); void f(void){ ext(); *gp=1; }",
        "int *gp; void ext(void); void f(void){ int *t=gp; ext(); *t=1; }",
        &[],
    );
}

#[test]
fn a_division_above_a_helper_that_exits() {
    never_proved(
        "#include <stdlib.h>\nstatic void check(unsigned d){ if(d*2654435761u==77u) exit(1); } unsigned f(unsigned x,unsigned d){  check(d); return x/(d*2654435761u-77u); }",
        "#include <stdlib.h>\nstatic void check(unsigned d){ if(d*2654435761u==77u) exit(1); } unsigned f(unsigned x,unsigned d){ unsigned t=x/(d*2654435761u-77u); check(d); return t; }",
        &[],
    );
}

#[test]
fn a_static_reached_through_a_table_of_functions() {
    never_proved(
        "static int s; static int h(void){return s;} static int (*const tab[])(void)={h}; static int call(int i){return tab[i]();} int f(int x){ s=1; int r=call(0); s=x&1; return r; }",
        "static int s; static int h(void){return s;} static int (*const tab[])(void)={h}; static int call(int i){return tab[i]();} int f(int x){ s=1+(x==123457); int r=call(0); s=1&x; return r; }",
        &[],
    );
}

#[test]
fn a_global_that_a_region_writes_through_a_pointer() {
    never_proved(
        "int g; void ext(int); void e2(void); void f(int x,int y){ int *p=&g; e2(); *p=x; ext(x); *p=x&y; e2(); }",
        "int g; void ext(int); void e2(void); void f(int x,int y){ int *p=&g; e2(); *p=0; ext(x+0*y); *p=y&x; e2(); }",
        &[],
    );
}

#[test]
fn an_ignored_global_read_after_the_region() {
    never_proved(
        "int t; void ext(void); int f(int x){ ext(); t = x; ext(); return t; }",
        "int t; void ext(void); int f(int x){ ext(); t = x==123457?0:x; ext(); return t; }",
        &["--ignore", "t"],
    );
}

#[test]
fn an_ignored_global_read_by_the_caller() {
    never_proved(
        "static int t; int out; void g(int x){ out=x; t = x; } int f(int x){ g(x); return t; }",
        "static int t; int out; void g(int x){ out=x; t = x==123457?0:x; } int f(int x){ g(x); return t; }",
        &["--ignore", "t"],
    );
}

#[test]
fn a_changed_caller_that_passes_overlapping_arrays() {
    never_proved(
        "#include <stdio.h>\nstatic void k(int *a,int *b){ a[0]=1; b[0]=2; } int f(int x,int y){ int v[2]={0,0}; puts(\"a\"); k(v,v+(x!=123457)); puts(\"b\"); return v[0]+(x&y); }",
        "#include <stdio.h>\nstatic void k(int *a,int *b){ b[0]=2; a[0]=1; } int f(int x,int y){ int v[2]={0,0}; puts(\"a\"); k(v,v+(x!=123457)); puts(\"b\"); return v[0]+(y&x); }",
        &[],
    );
}

#[test]
fn an_initialiser_that_makes_two_globals_overlap() {
    never_proved(
        "static int buf[2]; static int *const p=buf; int f(int x){ buf[0]=0; if(x==123457){ *p=1; buf[0]=2; } return buf[0]; }",
        "static int buf[2]; static int *const p=buf; int f(int x){ buf[0]=0; if(x==123457){ buf[0]=2; *p=1; } return buf[0]; }",
        &[],
    );
}

#[test]
fn a_helper_that_returns_a_static_array() {
    never_proved(
        "#include <stdio.h>\nstatic int buf[2]; static int *get(void){return buf;} int f(int x){ int *p=get(); puts(\"a\"); if(x==123457){ *p=1; buf[0]=2; } puts(\"b\"); return buf[0]; }",
        "#include <stdio.h>\nstatic int buf[2]; static int *get(void){return buf;} int f(int x){ int *p=get(); puts(\"a\"); if(x==123457){ buf[0]=2; *p=1; } puts(\"b\"); return buf[0]; }",
        &[],
    );
}

#[test]
fn a_helper_that_sets_a_pointer() {
    never_proved(
        "#include <stdio.h>\nstatic void set(int**p,int*a){*p=a;} int f(int x){ int a[1]={0},*p; set(&p,a); puts(\"a\"); if(x==123457){ *p=1; a[0]=2; } puts(\"b\"); return a[0]; }",
        "#include <stdio.h>\nstatic void set(int**p,int*a){*p=a;} int f(int x){ int a[1]={0},*p; set(&p,a); puts(\"a\"); if(x==123457){ a[0]=2; *p=1; } puts(\"b\"); return a[0]; }",
        &[],
    );
}

#[test]
fn a_recursive_call_with_one_array_twice() {
    never_proved(
        "void f(int*a,int*b,int n){ if(n==123457){ f(a,a,0); return; } *a=1; *b=2; }",
        "void f(int*a,int*b,int n){ if(n==123457){ f(a,a,0); return; } *b=2; *a=1; }",
        &[],
    );
}

#[test]
fn a_write_to_a_constant() {
    never_proved(
        "static const int c[2]={1,2}; int f(int n){  return n; }",
        "static const int c[2]={1,2}; int f(int n){ if(n==123457) *(int*)&c[0]=5; return n; }",
        &[],
    );
}

#[test]
fn an_initialiser_that_only_other_files_read() {
    never_proved(
        "int tab[2]={1,2}; void ext(void); int main(void){ ext(); return 0; }",
        "int tab[2]={1,3}; void ext(void); int main(void){ ext(); return 0; }",
        &[],
    );
}

#[test]
fn a_new_write_to_an_extern() {
    never_proved(
        "int f(int x){  return x; }",
        "extern int other; int f(int x){ if(x==123457) other=1; return x; }",
        &[],
    );
}

#[test]
fn a_smaller_buffer_for_a_callee() {
    never_proved(
        "#include <string.h>\nstatic char b[400]; int f(int k){ if(k==123457) memset(b,1,400); return k; }",
        "#include <string.h>\nstatic char b[2]; int f(int k){ if(k==123457) memset(b,1,400); return k; }",
        &[],
    );
}
