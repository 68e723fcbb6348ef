# What scripts/start and scripts/test share. They set $root, then source this.

venv=$root/.venv

say() { printf '%s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }

# Debian keeps PostgreSQL's programs off PATH.
is_installed() {
    case $1 in
        redis-server) has redis-server || has valkey-server ;;
        chromium) [ -n "${CHROMIUM:-}" ] || has chromium-headless-shell || has chromium || has chromium-browser ;;
        postgresql) has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ;;
        bubblewrap) has bwrap || [ "$(uname)" != Linux ] ;;
        *) has "$1" ;;
    esac
}

# Run by root. Debian starts a package's service as it installs it, unless policy-rc.d forbids that,
# and again at each boot. EvalBook runs private servers, so it wants neither.
apt_script='
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap "rm -f $policy" EXIT
        trap "exit 1" HUP INT TERM
        printf "#!/bin/sh\nexit 101\n" >$policy && chmod +x $policy
    fi
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq
    for package; do
        shift
        # The tests need no window, and this build is lighter.
        if [ "$package" = chromium ] && apt-cache show chromium-headless-shell >/dev/null 2>&1; then
            package=chromium-headless-shell
        fi
        set -- "$@" "$package"
    done
    apt-get install -qq -y --no-install-recommends "$@" >/dev/null || exit
    for package; do
        case $package in redis-server | postgresql)
            systemctl disable "$package" >/dev/null 2>&1 || update-rc.d "$package" disable >/dev/null 2>&1 || true
        esac
    done
'

apt_install() {
    say "Installing with apt: $*"
    if [ "$(id -u)" = 0 ]; then
        sh -c "$apt_script" sh "$@"
    elif [ -t 0 ]; then
        has sudo && sudo sh -c "$apt_script" sh "$@"
    else
        # Nobody is there to type a password.
        has sudo && sudo -n sh -c "$apt_script" sh "$@"
    fi
}

brew_install() {
    for package; do
        case $package in
            redis-server) package=redis ;;
            postgresql) package=postgresql@17 ;;
            chromium) package=homebrew/cask/google-chrome ;;
        esac
        say "Installing with Homebrew: $package"
        brew install "$package" || return
    done
}

# Takes Debian's names. Fails if any is still missing afterwards.
install_missing() {
    missing=
    for package; do
        is_installed "$package" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    if has apt-get; then
        apt_install $missing && return
    elif has brew; then
        brew_install $missing && return
    fi
    say "Could not install:$missing."
    return 1
}

is_new_enough() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; }

find_python() {
    for python in python3 python3.15 python; do
        is_new_enough "$python" && return
    done
    return 1
}

make_venv() {
    if ! find_python; then
        if has apt-get; then apt_install python3.15 || true; elif has brew; then brew_install python@3.15 || true; fi
        find_python || { say "EvalBook needs Python 3.15 or newer. Install it, then run this again."; exit 1; }
    fi
    # Debian ships this part of Python separately.
    if ! "$python" -c 'import ensurepip' 2>/dev/null && has apt-get; then
        apt_install "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')" || true
    fi
    say "Creating $venv with $("$python" --version)"
    "$python" -m venv --clear "$venv"
}

# install_project start|test. Does nothing while the requirements and the checkout's place are unchanged.
install_project() {
    wanted=$({ echo "$root"; cat "$root/requirements.txt" "$root/pyproject.toml"; } | cksum)
    if [ -x "$venv/bin/python" ] && [ "$(cat "$venv/installed-for-$1" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    { is_new_enough "$venv/bin/python" && "$venv/bin/python" -m pip --version >/dev/null 2>&1; } || make_venv
    if [ "$1" = test ]; then extras='[dev]'; else extras=; fi
    say "Installing EvalBook$extras and its Python packages into $venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --editable "$root$extras"
    # pip would do this on one core, and for the packages' own tests too. Some ship files that are not meant to compile.
    "$venv/bin/python" -W ignore -m compileall -qq -j 0 -x '/site-packages/.*/tests/' "$venv/lib" || true
    # What the tests need includes what a start needs.
    echo "$wanted" | tee "$venv/installed-for-start" >"$venv/installed-for-$1"
}

# oidc-provider-mock uses parts of Authlib that 1.10 no longer has, so it gets its own.
install_oidc_provider_libraries() {
    libraries=$venv/oidc-provider-libraries
    [ ! -d "$libraries" ] || return 0
    say "Installing the test OpenID provider's Authlib into $libraries"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --upgrade \
        --target "$libraries.new" 'authlib>=1.9,<1.10'
    mv "$libraries.new" "$libraries"
}
