@echo off
rem Double-click to start a run with lab.toml. Drop a run directory on this file to resume it.
rem It expects lab.toml, and the "venv" that offline.py installs, in its own folder.
setlocal
set "RUN=%~f1"
pushd "%~dp0"
if defined RUN (
    venv\Scripts\levitune.exe resume "%RUN%"
) else (
    venv\Scripts\levitune.exe run --config lab.toml
)
set "STATUS=%ERRORLEVEL%"
popd
pause
exit /b %STATUS%
