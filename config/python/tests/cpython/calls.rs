//! The calls to compare: one template on each line, where `$name` draws from a pool.

use fastrand::Rng;

/// A pool's name, how many of its pieces are joined into a Python string, and the pieces, with a
/// space between them. A count of zero means one piece, which is Python as it stands.
const POOLS: [(&str, usize, &str); 24] = [
    (
        "text",
        5,
        r"a b ab A é ß \x20 \x20 \t \n \r \x1c , - 1 0 _ ' \\",
    ),
    ("bit", 2, r"a b \x20 , \n"),
    (
        "bytes",
        0,
        r"b'' b'a' b'a\x20b\n' b'\xff' b'\xc3\xa9' b'A,b\r\n' b'\x1c\x0b'",
    ),
    ("int", 0, "0 1 2 3 -1 -2 7 -7 100"),
    (
        "number",
        0,
        "0 1 -1 7 -7 255 10**20 0.0 0.5 1.5 2.5 -2.5 1e-7 1e16 123456.789 True",
    ),
    (
        "value",
        0,
        "None True 0 1 2.5 'a' 'é\\n' '' [] [1,'a'] [2,1,2] (1,) (2,1) {} {'b':1,'a':[2]} {1:2}",
    ),
    ("list", 0, "[] [1] [3,1,2] [2,2,1] ['b','a'] [[1],[0,2]]"),
    ("flag", 0, "True False"),
    ("order", 0, "< <= == != > >="),
    ("digits", 4, r"0 1 9 12 _ - + . e x f \x20"),
    ("spec", 4, "< > ^ = + # 0 8 12 , _ .2 .0 d x b o f e g s %"),
    (
        "percent",
        0,
        "'%s' '%r' '%d' '%5s|' '%-5s|' '%05d' '%x' '%#x' '%.2f' '%g' '%e' '%+d' '%%%s' '%.1s' '%c'",
    ),
    ("words", 7, r#"a b \x20 \x20 \n ' \" \\ $ # = é"#),
    (
        "json",
        4,
        r#"[ ] { } , : \"a\" \"\\u00e9\" 1 -0 2.5 1e3 12345678901234567890 true null NaN \x20"#,
    ),
    (
        "regex",
        4,
        r"a b . (a) (b|1) (?:ab) (?P<n>a) * + ? *? | ^ $ \\b \\s \\w \\d \\Z [^a] {2} (?=a) (?<!b)",
    ),
    (
        "version",
        5,
        "1 1 0 2 10 . . . .0 a b rc .post .dev - + v !",
    ),
    ("layout", 4, r"< = @ P h q 3s l ? x d 2i 0q \x20 z"),
    ("path", 4, "/ / a b a.b .c . .. x.tar.gz"),
    (
        "home",
        3,
        "~ ~root ~no-such-user / a $a ${a} $ ${ $EMPTY $none }",
    ),
    (
        "file",
        0,
        "'f.c' 'f.c' 'run' '.h' 'd' 'd/' 'd/e' 'd/f.c' 'ld' 'ld/g.c' 'lf' 'lost' 'new' 'new' 'new/deep' 'f.c/x' ''",
    ),
    ("wild", 4, "* * ** **/ **/ */ d/ ld/ . .c f ? [de] [!d] / e"),
    ("mode", 0, "0o700 0o750 0o777 0o711"),
    (
        "shell",
        0,
        r"'true' 'exit\x203' 'echo\x20a;echo\x20b>&2' 'echo\x20a;echo\x20b>/dev/stderr;echo\x20c>/dev/stdout' 'printf\x20a\\\\r\\\\nb' 'kill\x20-TERM\x20$$' '(sleep\x200.05;echo\x20late)&' 'echo\x20$a$0'",
    ),
    (
        "program",
        0,
        "['./run','x'] ['./run'] ['./run','é'] ['run'] ['./f.c'] ['./d'] ['no-such-program'] ['echo','a']",
    ),
];

pub const ON_VALUES: &str = "
    $text.split(), $text.rsplit(None, $int), $text.split(None, $int)
    $text.split($bit, $int), $text.rsplit($bit, $int)
    $text.splitlines($flag), $bytes.splitlines(), $bytes.split(), $bytes.strip()
    $text.strip(), $text.lstrip($bit), $text.rstrip($bit)
    $text.partition($bit), $text.rpartition($bit)
    $text.find($bit, $int), $text.rfind($bit, $int, $int), $text.count($bit, $int)
    $text.startswith($bit, $int), $text.endswith(($bit, $bit), $int, $int)
    $text.replace($bit, $bit, $int), $text.removeprefix($bit), $text.removesuffix($bit)
    $text.lower(), $text.upper(), $text.title(), $text.capitalize()
    $text.isdigit(), $text.isalpha(), $text.isalnum(), $text.isspace(), $text.islower(), $text.isupper()
    $text.center($int), $text.ljust($int), $text.rjust($int, '*'), $digits.zfill($int)
    $text[$int:$int], $text[$int::$int], $list[$int:$int:$int]
    $text.encode('ascii', 'replace'), $text.encode(), $bytes.decode('utf-8', 'replace'), $bytes.decode()
    int($digits)
    int($digits, 0)
    int($digits, 16)
    float($digits)
    format($number, $spec)
    format($text, $spec)
    $percent % $number
    $percent % ($value,)
    $number // $number, $number % $number, $number / $number, divmod($number, $number)
    round($number), round($number, $int), abs($number), int($number), $int ** $int
    $value $order $value
    $value + $value
    $value in $value
    sorted($list, reverse=$flag), min($list), max($list), list(reversed($list)), list(enumerate($list, $int))
    after($list, lambda it: it.pop($int)), after($list, lambda it: it.insert($int, 0))
    list(range($int, $int, $int)), sum($list), list(zip($list, $text))
    math.floor($number), math.ceil($number), math.sqrt($number)
    math.log2($number)
    ('{}|{!r:>6}|{a}' + $bit).format($value, $value, a=$number), f'{$number:>{abs($int)}}'
    sorted(set($list) | set($list)), sorted(set($text) - set($text)), set($text) $order set($text)
    after(dict(zip($text, $list)), lambda it: (it.pop($bit, 0), it.setdefault($bit), it.get($bit), it.update(a=1)))
    after(collections.defaultdict(list), lambda it: it[$value])[0], tuple(collections.namedtuple('P', 'x y')($int, y=$text))
    any($list), all($list), list(filter(None, $list)), list(map(str, $list)), max($list, key=str, default=$int)
    hex($int), oct($int), bin($int), chr(65 + $int), ord($bit), $int << $int, $int & $int, pow($int, 2)
    $bit.join($list), $text * $int, $list * $int, $list.index($int), $list.count($int)
    os.strerror(2 + abs($int)), os.getenv($bit, $int), os.fspath(Path($path)), os.fsdecode($text)
    json.loads(json.dumps({'k': [$value, $number, $text]}, separators=(',', ':')))
    shlex.split($words), shlex.quote($words), shlex.join([$words, $words])
    textwrap.dedent($text + $text + $text)
    json.loads($json)
    json.dumps($value, indent=$int, sort_keys=$flag), json.dumps([$number, $text])
    found(re.search($regex, $text)), found(re.match($regex, $text)), found(re.fullmatch($regex, $bit))
    re.findall($regex, $text), re.split($regex, $text), re.escape($words)
    re.sub($regex, '<\\\\g<0>>', $text, $int), re.subn($regex, '-', $text, flags=re.I | re.M)
    fnmatch.fnmatch($path, $wild), fnmatch.filter([$text, 'd', 'f.c'], $wild)
    list(itertools.product($list, repeat=2)), list(itertools.islice($list, $int)), list(itertools.zip_longest($list, $list))
    list(itertools.chain($list, $text)), list(itertools.repeat(1, $int)), functools.reduce(max, $list), copy.deepcopy($value)
    struct.calcsize($layout)
    after(LooseVersion($version), lambda it: (it.version, str(it)))
    LooseVersion($version) $order LooseVersion($version), $version $order LooseVersion($version)
    after(Version('1' + $version), lambda it: (it.release, it.minor, it.pre, it.post, it.dev, it.local, it.public, it.is_prerelease))
    Version('1' + $version) $order Version('1' + $version)
    sorted(map(Version, ['1.0', '1.0a1', '1.0.dev1', '1.0.post1', '1.0a1.dev2', '1+a', '1+2', '1!0', '1' + $version]))
    os.path.join($path, $path), os.path.split($path), os.path.splitext($path), os.path.normpath($path)
    os.path.abspath($path), os.path.isabs($path), os.path.relpath($path, $path)
    os.path.commonpath([$path, $path])
    os.path.expanduser($home), os.path.expandvars($home)
    Path($home).expanduser()
    after(Path($path), lambda it: (it.name, it.stem, it.suffix, it.parent, it.parts, list(it.parents), it.is_absolute()))
    Path($path, $path), Path($path) / $path, Path($path) $order Path($path)
    Path($path).with_name($path.replace('/', ''))
    Path($path).with_name($file)
    Path($path.replace('..', '')).with_suffix($path)
    Path($path).relative_to($path)
";

pub const READING_FILES: &str = "
    os.path.exists($file), os.path.lexists($file), os.path.isfile($file), os.path.isdir($file), os.path.islink($file)
    os.path.realpath($file), os.path.realpath(os.path.join($file, '..', $path)), Path($file).absolute()
    Path($file).resolve($flag)
    os.path.samefile($file, $file)
    os.path.getsize($file)
    os.readlink($file)
    failure(lambda: open($file).close()), failure(lambda: os.listdir($file))
    os.access($file, os.X_OK), shutil.which($file, path=$file + ':.'), shutil.which($file, os.R_OK, $file)
    os.listdir($file), list(Path($file).iterdir())
    list(os.walk($file))
    existing('.', glob.glob($wild.lstrip('/').replace('..', '.'), recursive=$flag))
    existing('d', glob.glob($wild.lstrip('/').replace('..', '.'), root_dir='d', recursive=True))
    list(Path($file).glob('*' + $wild.replace('..', '.')))
    list(Path().glob('d/' + $wild.replace('..', '.')))
    list(Path($file).rglob($wild.replace('..', '.').lstrip('./')))
    using(open($file), lambda file: (file.read($int), file.readline(), file.readlines()))
    using(open($file, 'rb'), lambda file: (file.read($int), file.readline(), list(file)))
    Path($file).read_text(errors='replace'), Path($file).read_bytes()
";

pub const CHANGING_FILES: &str = "
    os.mkdir($file, $mode)
    os.makedirs($file, $mode, exist_ok=$flag)
    Path($file).mkdir($mode, parents=$flag, exist_ok=$flag)
    using(open($file, 'w'), lambda file: file.write($text))
    using(open($file, 'a'), lambda file: file.writelines([$text, $text]))
    using(open($file, 'xb'), lambda file: file.write($bytes))
    Path($file).write_text($text)
    Path($file).touch()
    Path($file).unlink(missing_ok=$flag)
    os.remove($file)
    os.mkdir('new'), os.rmdir($file)
    os.rename($file, $file)
    os.symlink($file, $file)
    os.chmod($file, $mode)
    shutil.copy('f.c', $file), shutil.copy($file, 'd/e')
    shutil.copy2($file, $file)
    shutil.copyfile($file, $file)
    shutil.rmtree($file, ignore_errors=$flag)
    os.path.dirname(tempfile.mkdtemp(dir=$file or '.'))
    os.path.dirname(tempfile.mkstemp('.c', dir=$file or '.')[1])
    using(tempfile.NamedTemporaryFile(dir='.', delete=$flag), lambda file: file.write($bytes))
    using(tempfile.TemporaryDirectory(dir='.'), os.listdir)
";

pub const STARTING_PROGRAMS: &str = "
    after(os.popen('exec 2>&1;' + $shell), lambda pipe: (pipe.read(), pipe.close()))[0]
    os.system('exec >/dev/null 2>&1;' + $shell)
    subprocess.getstatusoutput($shell)
    subprocess.check_output($shell, shell=True, stderr=subprocess.STDOUT, text=$flag)
    after(subprocess.run($shell, shell=True, capture_output=True), lambda it: (it.returncode, it.stdout, it.stderr))[0]
    subprocess.check_output($program)
    failure(lambda: subprocess.check_output($program)), failure(lambda: subprocess.check_output($shell, shell=True))
    os.cpu_count(), platform.system(), platform.machine(), platform.processor(), tuple(os.uname()), sys.platform, sys.maxsize
    subprocess.check_output($program, env={'PATH': '.'})
    subprocess.call(['true'], cwd=$file or 'd')
    subprocess.Popen(['cat'], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True).communicate($text)
    after(subprocess.Popen('echo up; exec sleep 60', shell=True, stdout=subprocess.PIPE), lambda it: (it.stdout.readline(), it.poll(), it.terminate(), it.wait()))[0]
";

/// Each template with `draws` of its calls.
pub fn draw<'a>(templates: &'a str, draws: usize, random: &mut Rng) -> Vec<(&'a str, String)> {
    let templates = templates
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    (templates.flat_map(|template| std::iter::repeat_n(template, draws)))
        .map(|template| (template, fill(template, random)))
        .collect()
}

fn fill(template: &str, random: &mut Rng) -> String {
    let mut parts = template.split('$');
    let mut call = parts.next().unwrap().to_owned();
    for part in parts {
        let (name, most, pieces) = POOLS
            .iter()
            .find(|(name, ..)| part.starts_with(name))
            .expect(part);
        let pieces: Vec<&str> = pieces.split(' ').collect();
        let count = if *most == 0 {
            1
        } else {
            random.usize(0..=*most)
        };
        let joined: String = (0..count)
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        call += &match (*name, most) {
            ("order", _) => joined,
            (_, 0) => format!("({joined})"),
            _ => format!("\"{joined}\""),
        };
        call += &part[name.len()..];
    }
    call
}
