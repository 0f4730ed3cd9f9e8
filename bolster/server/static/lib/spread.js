// Turning and stretching a force layout to the canvas, so that its labels come out large.

const GAP = 10; // pixels between nodes
const ANGLES = 24;
const MOST_STRETCH = 2; // of one axis against the other

/** The points turned by `angle`, and stretched towards the canvas's shape. */
function fitted(points, angle, width, height) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const turned = points.map(({ x, y }) => ({ x: x * cos - y * sin, y: x * sin + y * cos }));
  const span = (axis) => Math.max(...turned.map((each) => each[axis])) - Math.min(...turned.map((each) => each[axis]));
  const [across, down] = [width / (span("x") || 1), height / (span("y") || 1)];
  const most = MOST_STRETCH * Math.min(across, down);
  return turned.map(({ x, y }) => ({ x: x * Math.min(across, most), y: y * Math.min(down, most) }));
}

/** By how much the points must be scaled for no nodes to overlap, and for each label to fit its edge. */
function neededScale(points, sizes, labels) {
  let scale = 0;
  points.forEach((a, i) => points.slice(0, i).forEach((b, j) => {
    const [dx, dy] = [Math.abs(a.x - b.x), Math.abs(a.y - b.y)];
    const touching = Math.min(((sizes[i].w + sizes[j].w) / 2 + GAP) / dx, ((sizes[i].h + sizes[j].h) / 2 + GAP) / dy);
    scale = Math.max(scale, touching + (labels.get(`${i} ${j}`) ?? 0) / Math.hypot(dx, dy));
  }));
  return scale;
}

export function spread(cy) {
  const nodes = cy.nodes();
  const sizes = nodes.map((each) => ({ w: each.width(), h: each.height() }));
  const labels = new Map(cy.edges().map((each) => {
    const ends = [each.source(), each.target()].map((end) => nodes.indexOf(end)).sort((a, b) => b - a);
    return [ends.join(" "), 16 + 6 * (each.data("label") ?? "").length];
  }));
  const best = Array.from({ length: ANGLES }, (_, n) => {
    const points = fitted(nodes.map((each) => each.position()), (Math.PI * n) / ANGLES, cy.width() - 160, cy.height() - 100);
    return { points, scale: neededScale(points, sizes, labels) };
  }).reduce((a, b) => (b.scale < a.scale ? b : a));
  if (!Number.isFinite(best.scale)) return;
  // Room that is left over is used, but a small graph is not pulled apart.
  const scale = Math.min(3, Math.max(best.scale, Math.min(0.9, 1.5 * best.scale)));
  nodes.positions((_, n) => ({ x: best.points[n].x * scale, y: best.points[n].y * scale }));
}
