# A login shell resets PATH. The kit comes last, so that an image's own Slurm is found first.
case ":$PATH:" in
  *":${LAB_KIT-}/bin:"*) ;;
  *) if [ -n "${LAB_KIT-}" ]; then export PATH="$PATH:$LAB_KIT/bin"; fi ;;
esac
