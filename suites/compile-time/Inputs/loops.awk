# Prints a module of `functions` functions, each of which runs `loops` counted loops in turn.
BEGIN {
    for (f = 0; f < functions; f++) {
        print "define void @f" f "(ptr %out, i32 %limit) {"
        print "loop0:"
        print "  br label %loop1"
        for (n = 1; n <= loops; n++) {
            print "loop" n ":"
            print "  %i" n " = phi i32 [ 0, %loop" (n - 1) " ], [ %next" n ", %loop" n " ]"
            print "  store volatile i32 %i" n ", ptr %out"
            print "  %next" n " = add i32 %i" n ", 1"
            print "  %more" n " = icmp slt i32 %next" n ", %limit"
            print "  br i1 %more" n ", label %loop" n ", label %loop" (n + 1)
        }
        print "loop" n ":"
        print "  ret void"
        print "}"
    }
}
