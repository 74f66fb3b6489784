# Makes a man page of a tool's --help, so that the two cannot differ. It takes the variables name,
# version and purpose.

BEGIN {
    printf ".TH %s 1 \"\" \"gpuring %s\" \"gpuring\"\n", toupper(name), version
    print ".char - \\-"
    printf ".SH NAME\n%s \\- %s\n", name, purpose
}

sub(/^Usage: /, "") { print ".SH SYNOPSIS\n" $0 "\n.SH DESCRIPTION\n.nf"; getline; next }
sub(/^Example: /, "") { print ".SH EXAMPLE" }
{ print "\\&" $0 }

END {
    print ".fi\n.SH SEE ALSO\n.BR mpirun (1),\nand the manual in share/doc/gpuring."
}
