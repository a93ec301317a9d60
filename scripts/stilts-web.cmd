@echo off
if not "%~1"=="" cd /d "%~1"
uv run --project "%~dp0.." stilts web || pause
