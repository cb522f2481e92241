def main() -> None:
    try:
        from gsmloc_core.launcher.main import main as launch
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    launch()


if __name__ == "__main__":
    main()
