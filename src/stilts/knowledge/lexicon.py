"""What search knows about English, and about the words that programmers use for one thing."""

STOP_WORDS = """
a about also am an and any anything anywhere are as at be been being but by can could did do does
doing done for from had has have he her here his how i if in into is it its me much my of on onto or
our please s self shall she should so some something such t tell than that the their them then there
these they this those to us was we were what whats when where whether which while who whom whose why
will with would you your
"""

FRAME_WORDS = """
actually already also both called certain code codebase contain deal declare define definition
describe each every everything exactly explain given happen implement implementation just like live
locate located logic many name named need one only out own package particular place project provide
repo repository responsible return several show source specific support take thing up use used value
way work
give together
again always automatically basically currently else ever here internally normally once quickly
really simply somehow somewhere still thanks too twice typically usually very
"""
"""These frame a question about code without saying what it is about, so a match is optional."""

KIND_WORDS = {
    "function": "function method routine helper",
    "method": "function method routine helper",
    "class": "class struct interface trait enum",
    "constant": "constant variable",
    "key": "constant variable",
    "module": "file module",
}
"""The words by which a question may ask for each kind of passage."""

ABBREVIATIONS = """
address addr | allocate allocation alloc | application app | argument arg | asynchronous async
attribute attr | authenticate authentication authorize auth | average avg | boolean bool
buffer buf | button btn | calculate calc | callback cb | certificate cert | character char
command cmd | compare cmp | configuration config conf cfg | connection conn | context ctx | copy cp
count cnt | current cur curr | database db | decimal dec | delete del | dependency dep
description desc | destination dest dst | development dev | dictionary dict | difference diff
directory dir | document documentation doc | duplicate dup | element elem | environment env
error err | evaluate eval | event evt | exception exc | execute exec | expression expr
extension ext | filesystem fs | format fmt | function func fn | header hdr | hexadecimal hex
identifier id | image img | increment incr | decrement decr | index indices idx | information info
initialize init | integer int | iterate iterator iter | language lang | length len | library lib
manager mgr | maximum max | memory mem | message msg | millisecond millis ms msec | minimum min
number num | object obj | operation op | option opt | package pkg | parameter param
password passwd pwd | pointer ptr | position pos | previous prev | process proc | property prop
random rand | receive recv | reference ref | regex regexp | repository repo | request req
response resp res | second sec | separator sep | sequence seq | socket sock | source src
specification spec | statistics stats | statement stmt | string str | synchronous sync
temporary temp tmp | text txt | transaction txn tx | utility util | value val | variable var
concatenate concat cat | child children | write written wrote | send sent | build built | make made
find found | keep kept | choose chosen | throw thrown | freeze frozen | hide hidden | run ran
absolute abs | relative rel | column col | microsecond usec | signature sig | system sys
version ver | algorithm alg algo | calendar cal | class cls | expire expiry expiration exp
float flt | generate gen | hour hr | month mon | namespace ns | normalize norm | percent pct
quantity qty | reverse rev | subscription sub | table tbl | timestamp ts | token tok | one 1 | two 2
three 3 | four 4 | five 5 | ten 10
"""
"""Groups of spellings of one word, divided by bars and line ends."""

SYNONYMS = """
remove delete drop discard erase purge strip prune evict clear unlink destroy
clear reset empty wipe flush | trim strip | truncate shorten cut clip abbreviate
create make build construct generate new produce | add append insert push put attach register
get fetch retrieve obtain read load lookup | find search locate lookup match seek
save store write persist dump | set assign | change modify update edit alter mutate
replace substitute swap | rename move | copy clone duplicate | merge combine join concatenate concat
split divide separate break partition tokenize | convert transform turn translate cast coerce to
parse decode deserialize interpret read | serialize encode dump marshal stringify
format render display print show | escape quote sanitize | unescape unquote decode
check validate verify test ensure assert | valid legal allowed correct | detect guess infer sniff
decide determine choose select pick resolve | compute calculate workout | compare equal same match
start begin launch open spawn | run execute invoke call | finish end complete done finalize
stop halt terminate abort cancel kill quit exit giveup | close shutdown disconnect release dispose
wait sleep delay pause block | resume continue | retry attempt try repeat | skip ignore omit exclude
send emit transmit dispatch publish post write | receive accept read consume | listen subscribe
raise throw | error exception failure fail fault | catch handle | warn warning alert | allow permit
enable activate turnon | deny refuse reject forbid disallow | disable off turnoff
undo revert rollback restore | expire stale outdated old obsolete
timeout deadline timelimit howlong | duration interval period time howlong
interval frequency howoften | lifetime ttl age expire | free release | pattern regex
limit maximum cap bound threshold atmost restrict | maximum largest biggest longest highest upper
minimum smallest shortest lowest atleast | size length big large long | count number total howmany
sum total | increase increment grow | decrease decrement reduce shrink | average mean
default fallback initial | setting option configuration preference | argument parameter
directory folder | path filename | extension suffix | url uri link address | host hostname domain
item entry element record | list array sequence | dictionary map mapping | field attribute property
string text | empty blank | whitespace space | separator delimiter | first head | last tail final
sort order rank | reverse invert flip backward | iterate loop walk traverse visit | unique distinct
cache memoize | lock mutex | thread worker | task job | callback handler hook listener
response reply answer | body payload content | message notification | log logger | user account
login signin authenticate | password secret credential | hash digest checksum | random jitter
compress zip gzip deflate | decompress unzip inflate | encrypt cipher | secure tls ssl https
uppercase upper capital | lowercase lower | normalize canonical clean | type kind | status state
chunk batch piece block fragment | speed rate | readable human pretty | immutable freeze readonly
missing absent undefined | exist present contain | initialize setup prepare | width column
ensure makesure guarantee enforce | remove takeout leaveout exclude hide | filter keep select
download fetch pull | upload post send | suggest propose recommend hint
restart reload rerun reopen | repeat duplicate unique deduplicate | group bucket cluster batch
flatten unnest | pad fill align | wrap fold | indent indentation | round precision
clamp clip bound | shuffle scramble random | background daemon detach thread
child subprocess fork spawn | program executable command process | watch monitor observe poll
measure size length compute | describe explain summarize represent | idle inactive unused
current now | date time timestamp datetime | timezone tz utc zone | markup html tag
link hyperlink anchor href | title heading header caption | word token
line newline linebreak eol crlf | mac macos darwin osx | windows win win32 nt | unix posix linux
terminal console tty screen | cli commandline argv | traceback stacktrace backtrace
encoding charset codec | mime mimetype contenttype | byte octet binary
number numeric digit integer | permission mode access privilege | expire outofdate
priority severity level | prefix startwith | suffix endwith | limit capacity hold
grow expand enlarge resize extend | mark flag tag | choice option alternative
placeholder dummy stub | throttle ratelimit howoften | metric statistics | recursive nested deep
interrupt ctrl sigint | shallow toplevel | parent ancestor | base root | similar close fuzzy
"""
"""Groups of words that often stand for each other in code and in questions about it.

A phrase of two words is written as one.
"""

SPELLINGS = (
    (r"(?<=\w{3})our(?=(s|ed|ing|ite|ites|able|al|ful)?$)", "or"),
    (r"(?<=\w{3}[iy])s(?=(e|es|ed|er|ers|ing|ation|ations|able)$)", "z"),
    (r"(?<=\w{2}[bt])re(?=s?$)", "er"),
    (r"(?<=\w{3}og)ue(?=s?$)", ""),
    (r"(?<=(lic|def|off)en)c(?=es?$)", "s"),
    (r"(?<=^gr)e(?=y)", "a"),
    (r"(?<=^art)e(?=fact)", "i"),
)
"""Patterns that turn British spellings into American ones."""
